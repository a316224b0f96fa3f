# The library's containers, without the wrappers that would take over the test's own malloc.
parts = []
foreach name : ['heap/alloc_sampler', 'leaks/dominators', 'life/gate', 'locks/blame', 'locks/holds', 'locks/locks',
                'memory/blocks', 'memory/shadow', 'memory/spans', 'state/epoch', 'state/histogram', 'state/state',
                'state/changes', 'state/levels', 'state/marks',
                'state/thread', 'sys/arena', 'sys/clock', 'sys/cpu_' + host_machine.cpu_family(), 'sys/map',
                'sys/slow_path', 'sys/ticker', 'time/history', 'time/sleeps', 'time/slices', 'unwind/stacks',
                'unwind/unwinder', 'unwind/walk', 'waits/wakers']
  parts += files('../../../preload' / name + '.c')
endforeach
# A test supplies only those of a part's neighbours that the functions under test call.
parts_library = static_library('parts', parts, 'no_python.c', 'plain_ledger.c', include_directories: root_include,
  c_args: '-ffunction-sections')

foreach name : ['alloc_sampler', 'blame', 'blocks', 'containers', 'dominators', 'gate', 'histogram', 'levels', 'locks',
                'sleeps', 'ticker', 'wakers', 'walk']
  test('preload-' + name, executable(name, name + '.c', link_with: parts_library, link_args: '-Wl,--gc-sections',
    dependencies: [common_dep, cmocka_dep, cc.find_library('m')]), kwargs: unit_options)
endforeach
