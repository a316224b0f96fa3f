embed = find_program('embed.sh')

render_sources = files('diff_formats.c', 'formats.c', 'gzip.c', 'numbering.c', 'palette.c', 'saved.c')
subdir('text')
subdir('json')
subdir('exports')
subdir('page')
