foreach name : ['bank', 'blocky', 'leaky']
  executable(name, name + '.c', dependencies: dependency('threads'))
endforeach

executable('http_server', 'http_server.c', c_args: '-DPROF_ENABLE', include_directories: include_directories('../include'),
  dependencies: dependency('threads'))
