subdir('js')

page_assets = {
  'page_html': files('page.html'),
  'page_css': files('theme.css', 'page.css', 'views.css'),
  'page_js': page_scripts,
}

render_sources += files('assets.c', 'catalog.c', 'data.c', 'histograms.c', 'numbers.c', 'page.c', 'sources.c',
  'tables.c', 'waits.c')
foreach name, inputs : page_assets
  render_sources += custom_target(name, input: inputs, output: name + '.inc', command: [embed, '@INPUT@'], capture: true)
endforeach
