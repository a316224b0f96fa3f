# main.js starts the page, so it comes last.
page_scripts = files(
  'dom.js', 'format.js', 'state.js', 'colours.js', 'table.js', 'chart.js', 'scope.js', 'scope_bar.js',
  'stacks.js', 'tree.js', 'selection.js', 'flame_canvas.js', 'minimap.js', 'frames.js', 'flame.js', 'preview.js',
  'sites.js', 'waits.js', 'curve.js', 'tracks.js', 'timeline.js', 'evidence.js',
  'functions.js', 'overview.js', 'memory.js', 'locks.js', 'threads.js', 'histograms.js', 'counters.js',
  'main.js',
)
