foreach name : ['blocking_server', 'churn', 'crowds', 'handoff', 'large_blocks', 'locks', 'pauses', 'pingpong', 'repeat',
    'scopes', 'stacks']
  executable(name, 'workloads' / name + '.c', dependencies: dependency('threads'), include_directories: root_include)
endforeach
jemalloc = cc.find_library('jemalloc_pic', static: true, required: false)
if jemalloc.found()
  executable('churn_jemalloc', 'workloads/churn.c', include_directories: root_include,
    dependencies: [jemalloc, dependency('threads'), cc.find_library('m'), cc.find_library('dl')])
endif
executable('containers', 'workloads/containers.cpp')

shared_library('floor', 'floor.c', c_args: ['-U_FORTIFY_SOURCE', '-fno-builtin', '-fno-plt'],
  dependencies: [dependency('threads'), cc.find_library('dl')], include_directories: root_include)
