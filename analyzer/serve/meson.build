serve_sources = files('access.c', 'fleet.c', 'metrics.c', 'request.c', 'server.c')
serve_deps = [dependency('libmicrohttpd', version: '>=0.9.71', include_type: 'system')]
