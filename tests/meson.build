add_languages('cpp', native: false)
cmocka_dep = dependency('cmocka')

subdir('programs')
subdir('unit')
subdir('fuzz')
