attach_sources = files('elsewhere.c')
if host_machine.cpu_family() == 'x86_64'
  attach_sources = files('borrow.c', 'calls.c', 'choose.c', 'descriptor.c', 'inherited.c', 'keeper.c', 'library.c', 'nap.c',
    'obstacles.c', 'places.c', 'record.c', 'resume.c', 'room.c', 'scan.c', 'session.c', 'stubs.c', 'target.c',
    'tracee.c', 'world.c', '../../common/stubs_x86_64.c')
endif
