embed = find_program('embed.sh')

web_assets = {
  'page_html': files('page.html'),
  'page_css': files('theme.css', 'page.css', 'views.css'),
  # main.js starts the page, so it comes last.
  'page_js': files(
    'dom.js', 'format.js', 'state.js', 'colours.js', 'table.js', 'chart.js',
    'stacks.js', 'tree.js', 'selection.js', 'flame_canvas.js', 'minimap.js', 'frames.js', 'flame.js', 'preview.js',
    'functions.js', 'sites.js', 'overview.js', 'timeline.js', 'memory.js', 'locks.js', 'threads.js',
    'histograms.js', 'counters.js',
    'main.js',
  ),
  'svg_js': files('svg_zoom.js'),
}

web_sources = files('assets.c')
foreach name, inputs : web_assets
  web_sources += custom_target(name, input: inputs, output: name + '.inc', command: [embed, '@INPUT@'], capture: true)
endforeach
