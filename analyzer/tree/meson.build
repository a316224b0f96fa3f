analyzer_sources += files('kernel.c', 'look.c', 'members.c', 'store.c', 'tree.c')
