analyzer_sources += files('estimate.c', 'kernel.c', 'look.c', 'members.c', 'store.c', 'tree.c')
