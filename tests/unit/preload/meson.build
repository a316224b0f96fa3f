# The library's containers, without the wrappers that would take over the test's own malloc.
parts = []
foreach name : ['leaks/dominators', 'state/epoch', 'life/gate', 'locks/blame', 'memory/blocks', 'state/histogram',
                'time/history', 'locks/holds', 'locks/locks', 'time/slices', 'heap/alloc_sampler', 'memory/shadow', 'time/sleeps',
                'memory/spans', 'state/state', 'state/thread',
                'waits/wakers', 'sys/arena', 'sys/clock', 'sys/cold', 'sys/cpu_' + host_machine.cpu_family(),
                'sys/map', 'sys/ticker', 'unwind/stacks', 'unwind/unwinder', 'unwind/walk']
  parts += files('../../../preload' / name + '.c')
endforeach
# A test supplies only those of a part's neighbours that the functions under test call.
parts_library = static_library('parts', parts, 'no_python.c', 'plain_ledger.c', include_directories: root_include,
  c_args: '-ffunction-sections')

foreach name : ['blame', 'blocks', 'containers', 'dominators', 'gate', 'histogram', 'locks', 'sampler', 'sleeps', 'ticker',
                'wakers', 'walk']
  test('preload-' + name, executable(name, name + '.c', link_with: parts_library, link_args: '-Wl,--gc-sections',
    dependencies: [common_dep, cmocka_dep, cc.find_library('m')]), kwargs: unit_options)
endforeach
