diff_sources = files('changes.c', 'diff.c', 'folded.c', 'formats.c', 'json.c', 'text.c')
