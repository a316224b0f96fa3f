# One subdir() for each component. Tests registered there with test() are run by scripts/test.
unit_options = {'protocol': 'tap', 'env': {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, 'timeout': 120}

subdir('analyzer')
subdir('common')
subdir('preload')
