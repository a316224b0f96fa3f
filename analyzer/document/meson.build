analyzer_sources += files(
  'document.c',
  'edit.c',
  'ledger_tree.c',
)
