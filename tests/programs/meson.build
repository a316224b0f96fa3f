# Programs whose answers are known. NAME.c or NAME.cpp becomes BUILD/tests/programs/NAME.
programs = [
  'at_rest.c',
  'attached.c',
  'attached_cxx.cpp',
  'causes.c',
  'contention.c',
  'counted.c',
  'counted_abi.c',
  'counted_cxx.cpp',
  'cpp_waits.cpp',
  'descriptors.c',
  'embeds.c',
  'endings.c',
  'excused.c',
  'failures.c',
  'fat.c',
  'heirs.c',
  'growing.c',
  'healthy.c',
  'heap.c',
  'host.c',
  'interruptions.c',
  'jit.c',
  'kept.c',
  'leaks.c',
  'leaks_cxx.cpp',
  'leaks_threads.c',
  'loader.c',
  'lost.cpp',
  'many_rows.c',
  'moments.c',
  'mutexes.c',
  'nameless.c',
  'naming.c',
  'naming_cxx.cpp',
  'operators.cpp',
  'orders.c',
  'own_peaks.c',
  'phases.c',
  'pools.c',
  'processes.c',
  'mappings.c',
  'reports.c',
  'sandbox.c',
  'served.c',
  'service.c',
  'signal_stacks.c',
  'signals.c',
  'sizes.c',
  'stacks.c',
  'stalls.c',
  'threads.c',
  'through_libraries.cpp',
  'time_use.c',
  'unseen.c',
  'unwound.c',
  'versions.c',
  'waits.c',
  'watched.c',
]

# NAME.c or NAME.cpp becomes BUILD/tests/programs/libNAME.so.
plugins = [
  'attached_plugin.c',
  'early.c',
  'excused_plugin.c',
  'locking_malloc.c',
  'old_loader.c',
  'plugin.c',
  'slow_calls.c',
  'unseen_plugin.c',
  'unwinding_plugin.cpp',
]

# Every call in the source must happen, and every function must keep its frame.
program_args = ['-fno-builtin', '-fno-optimize-sibling-calls']
program_options = {
  'c_args': program_args,
  'cpp_args': program_args,
  'dependencies': [dependency('threads'), cc.find_library('dl'), cc.find_library('rt')],
  'include_directories': root_include,
  'override_options': ['cpp_std=gnu++20'],
}

foreach source : programs
  executable(source.split('.')[0], source, build_rpath: '$ORIGIN', kwargs: program_options)
endforeach
foreach family : ['channels', 'files', 'memory', 'processes', 'signals', 'streams', 'threads']
  executable('every_call_' + family, 'every_call' / family + '.c', kwargs: program_options)
endforeach
if host_machine.cpu_family() == 'x86_64'
  executable('stopped_calls', 'stopped/calls.c', kwargs: program_options)
  executable('stopped_state', 'stopped/state.c', kwargs: program_options + {'c_args': program_args + ['-fexceptions']})
endif
foreach source : plugins
  shared_library(source.split('.')[0], source, kwargs: program_options)
endforeach
