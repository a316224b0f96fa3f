foreach name : ['churn', 'crowds', 'handoff', 'locks', 'pingpong', 'scopes', 'stacks']
  executable(name, 'workloads' / name + '.c', dependencies: dependency('threads'), include_directories: root_include)
endforeach
