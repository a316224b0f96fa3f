# main.js starts the page, so it comes last.
page_scripts = files(
  'dom.js', 'format.js', 'state.js', 'colours.js', 'table.js', 'chart.js',
  'stacks.js', 'tree.js', 'selection.js', 'flame_canvas.js', 'minimap.js', 'frames.js', 'flame.js', 'preview.js',
  'functions.js', 'sites.js', 'overview.js', 'timeline.js', 'memory.js', 'locks.js', 'threads.js',
  'histograms.js', 'counters.js',
  'main.js',
)
