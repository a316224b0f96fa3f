preload_sources = files(
  'hooks/api.c', 'hooks/api_read.c', 'hooks/condition.c', 'hooks/exec.c', 'hooks/heap.c', 'hooks/heap_names.c',
  'hooks/io.c', 'hooks/jump.c',
  'hooks/loader.c', 'hooks/mmap.c', 'hooks/mutex.c', 'hooks/new.c', 'hooks/printf.c', 'hooks/process.c', 'hooks/rwlock.c',
  'hooks/signal.c', 'hooks/sleep.c', 'hooks/start.c', 'hooks/stdio.c', 'hooks/syscall.c', 'hooks/thread.c',

  'calls/allocate.c', 'calls/caller_frame.c',
  'calls/gil.c', 'calls/lock.c', 'calls/mapping.c', 'calls/memory_lock.c', 'calls/wait.c',

  'life/bindings.c', 'life/child.c', 'life/environment.c', 'life/fatal.c', 'life/finish.c', 'life/foreign.c',
  'life/gate.c', 'life/go_exit.c', 'life/identity.c', 'life/image.c', 'life/lsan.c', 'life/output_name.c',
  'life/relay.c', 'life/run.c', 'life/sample_signal.c', 'life/settings.c', 'life/shared_rules.c', 'life/sweep.c',
  'life/threads.c', 'life/usage.c',

  'leaks/cycles.c', 'leaks/dominators.c', 'leaks/excuses.c', 'leaks/graph.c', 'leaks/lost.c', 'leaks/lost_mappings.c',
  'leaks/nodes.c', 'leaks/own_suppressions.c', 'leaks/places.c', 'leaks/records.c',
  'leaks/retention.c', 'leaks/roots.c', 'leaks/scan.c', 'leaks/space.c', 'leaks/stop.c',

  'counters/counter_names.c', 'counters/counters.c', 'counters/pool_blocks.c', 'counters/pools.c',

  'waits/causes.c', 'waits/channels.c', 'waits/waits.c', 'waits/wakers.c',

  'locks/blame.c', 'locks/holds.c', 'locks/lock_groups.c', 'locks/locks.c', 'locks/orders.c',

  'heap/alloc_sampler.c', 'heap/block_stats.c', 'heap/failures.c', 'heap/heap.c', 'heap/peak.c',

  'memory/blocks.c', 'memory/census.c', 'memory/census_count.c', 'memory/census_heap.c', 'memory/census_walk.c',
  'memory/forks.c', 'memory/pages.c', 'memory/mappings.c', 'memory/resident.c',
  'memory/journal.c', 'memory/owners.c', 'memory/shadow.c', 'memory/spans.c', 'memory/suballocation.c',
  'memory/timeline.c',

  'time/cpu_sampler.c', 'time/history.c', 'time/sleeps.c', 'time/sleeps_usage.c', 'time/slices.c', 'time/trail.c',

  'state/epoch.c', 'state/histogram.c', 'state/host.c', 'state/state.c', 'state/tally.c', 'state/thread.c',
  'state/changes.c', 'state/levels.c', 'state/marks.c', 'state/unprofiled.c',

  'python/frames.c', 'python/interpreter.c', 'python/line_table.c', 'python/lines.c', 'python/paths.c',
  'python/versions.c',

  'unwind/code.c', 'unwind/jit_maps.c', 'unwind/known_rules.c', 'unwind/modules.c', 'unwind/objects.c',
  'unwind/rules.c', 'unwind/signing.c', 'unwind/stacks.c', 'unwind/stand_ins.c', 'unwind/unwinder.c', 'unwind/walk.c',

  'sys/areas.c', 'sys/arena.c', 'sys/bootstrap.c', 'sys/clock.c', 'sys/dynamic.c', 'sys/filter.c', 'sys/imports.c',
  'sys/ledger.c', 'sys/log.c', 'sys/map.c', 'sys/patches.c', 'sys/real.c', 'sys/redirect.c', 'sys/signal_stack.c',
  'sys/slow_path.c', 'sys/ticker.c',
)
private_fds_sources = files('sys/private_fds.c', 'sys/cpu_' + host_machine.cpu_family() + '.c')
preload_sources += private_fds_sources

# The wrappers need libc's plain names, and cleanups that run when a thread is cancelled.
preload_arguments = ['-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE', '-fexceptions', '-fno-plt']
foreach function : ['malloc', 'calloc', 'realloc', 'free']
  preload_arguments += '-fno-builtin-' + function
endforeach

# Intel's Skylake family decodes a jump that crosses a 32-byte line anew each time. The flags are gcc's and clang's.
preload_arguments += cc.first_supported_argument('-mbranches-within-32B-boundaries',
  '-Wa,-mbranches-within-32B-boundaries')

libunwind = dependency('libunwind-generic', version: '>=1.3')
libunwind_file = 'libunwind-' + host_machine.cpu_family() + '.so'
preload_sources += custom_target('libunwind', input: 'unwind/embed_libunwind.py', output: 'libunwind.S',
  depfile: 'libunwind.S.d',
  command: [import('python').find_installation(), '@INPUT@', '@OUTPUT@',
    run_command(cc.cmd_array(), '-print-file-name=' + libunwind_file, check: true).stdout().strip(),
    libunwind.get_variable(pkgconfig: 'libdir') / libunwind_file])

preload_scripts = [files('library.ld'), configure_file(input: 'exports.map.in', output: 'exports.map',
  configuration: {'FIRST_VERSION': host_machine.cpu_family() == 'x86_64' ? 'GLIBC_2.2.5' : 'GLIBC_2.17'})]
preload_link_arguments = [
  '-Wl,-T,' + meson.current_source_dir() / 'library.ld',
  '-Wl,--version-script,' + meson.current_build_dir() / 'exports.map',
  '-Wl,-z,now,-z,nodelete',
]
if host_machine.cpu_family() == 'x86_64'
  preload_sources += files('hooks/attach.c', 'hooks/bulk_frees.c', 'hooks/entries.c', 'hooks/plans.c', '../common/stubs_x86_64.c')
  preload_link_arguments += '-Wl,--entry=attach_serve'
endif
preload_deps = [common_dep, libunwind.partial_dependency(compile_args: true, includes: true), dependency('threads'),
  cc.find_library('dl')]

preload_options = {
  'gnu_symbol_visibility': 'hidden',
  'link_depends': preload_scripts,
  'override_options': ['b_sanitize=none'],
}

libprof = shared_library('prof', preload_sources, c_args: preload_arguments, link_args: preload_link_arguments,
  dependencies: preload_deps, install: true, kwargs: preload_options)

# Its oracle is the system's libunwind. libgcc_s goes first, so that the host keeps that library's _Unwind_*.
if get_option('tests')
  libprof_check = shared_library('prof-check', preload_sources, 'unwind/check.c',
    c_args: [preload_arguments, '-DCHECK_STACKS'],
    link_args: [preload_link_arguments, '-Wl,--push-state,--no-as-needed,-lgcc_s,--pop-state'],
    dependencies: [preload_deps, dependency('libunwind')], kwargs: preload_options)
endif

subdir('jit')
