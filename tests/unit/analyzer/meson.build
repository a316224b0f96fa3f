scene = static_library('scene', 'scene.c', dependencies: [analyzer_dep, cmocka_dep])

foreach name : ['attribution', 'estimate', 'findings', 'histogram', 'idle', 'python', 'quantity', 'smaps',
                'stacks', 'words']
  unit = executable(name, name + '.c', link_with: scene, dependencies: [analyzer_dep, cmocka_dep])
  test('analyzer-' + name, unit, kwargs: unit_options)
endforeach
