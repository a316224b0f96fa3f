# NAME becomes BUILD/tests/fuzz/NAME, from NAME.c and the sources beside it here.
fuzz_targets = {
  'baseline': ['check.c', 'json_mutator.c'],
  'binary': [],
  'budget': ['check.c', 'json_mutator.c'],
  'jitdump': ['jit.c'],
  'ledger': [],
  'line': [],
  'perf_map': ['jit.c'],
  'profile': ['json_mutator.c'],
  'suppressions': ['check.c'],
}

foreach name, more : fuzz_targets
  sources = [name + '.c', 'fuzz.c', more]
  if get_option('fuzzers')
    executable(name, sources, dependencies: analyzer_dep, link_args: '-fsanitize=fuzzer')
  else
    # Only so that the linter finds their compile commands.
    static_library(name, sources, dependencies: analyzer_dep, build_by_default: false)
  endif
endforeach
