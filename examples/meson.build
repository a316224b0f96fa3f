foreach name : ['blocky', 'leaky']
  executable(name, name + '.c', dependencies: dependency('threads'))
endforeach
