foreach name : ['churn', 'handoff', 'locks', 'pingpong', 'stacks']
  executable(name, 'workloads' / name + '.c', dependencies: dependency('threads'))
endforeach
