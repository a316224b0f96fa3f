cmocka_dep = dependency('cmocka')

subdir('programs')
subdir('unit')
subdir('fuzz')
