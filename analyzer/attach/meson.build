attach_sources = files('elsewhere.c')
if host_machine.cpu_family() == 'x86_64'
  attach_sources = files('borrow.c', 'choose.c', 'inherited.c', 'keeper.c', 'library.c', 'obstacles.c', 'places.c', 'session.c', 'stubs.c',
    'target.c', 'tracee.c', 'world.c')
endif
