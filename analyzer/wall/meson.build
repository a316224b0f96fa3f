wall_sources = files('calls.c', 'images.c', 'merge.c', 'remote.c', 'sampler.c')
