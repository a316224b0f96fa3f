wall_sources = files('calls.c', 'merge.c', 'remote.c', 'sampler.c')
