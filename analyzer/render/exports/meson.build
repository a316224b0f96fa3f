render_sources += files('callgrind.c', 'folded.c', 'pprof.c', 'pprof_go.c', 'pprof_writer.c', 'protobuf.c', 'speedscope.c', 'svg.c')
render_sources += custom_target('svg_js', input: 'svg_zoom.js', output: 'svg_js.inc', command: [embed, '@INPUT@'],
  capture: true)
