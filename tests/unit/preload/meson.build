# The library's containers, without the wrappers that would take over the test's own malloc.
parts = []
foreach name : ['record/blocks', 'record/descriptors', 'record/sampler', 'record/shadow', 'record/spans',
                'record/state', 'sys/arena', 'sys/clock', 'sys/cold', 'sys/cpu_' + host_machine.cpu_family(), 'sys/map',
                'sys/ticker']
  parts += files('../../../preload' / name + '.c')
endforeach
parts_library = static_library('parts', parts, include_directories: root_include)

foreach name : ['blocks', 'containers', 'descriptors', 'sampler', 'ticker']
  test('preload-' + name, executable(name, name + '.c', link_with: parts_library,
    dependencies: [common_dep, cmocka_dep, cc.find_library('m')]), kwargs: unit_options)
endforeach
