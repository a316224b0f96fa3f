foreach name : ['journal_code', 'json_writer', 'settings']
  test('common-' + name, executable(name, name + '.c', dependencies: [analyzer_dep, cmocka_dep]), kwargs: unit_options)
endforeach
