analyzer_sources += files(
  'suppression_list.c',
  'suppressions.c',
  'view.c',
  'view_labels.c',
  'view_scripts.c',
  'view_roles.c',
  'view_stacks.c',
  'wrappers_inferred.c',
)
