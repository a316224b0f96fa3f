foreach name : ['histogram', 'quantity', 'words']
  test('analyzer-' + name, executable(name, name + '.c', dependencies: [analyzer_dep, cmocka_dep]), kwargs: unit_options)
endforeach
