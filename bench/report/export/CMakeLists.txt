find_library(CSV_LIBRARY csv REQUIRED)

fuselab_library(export PUBLIC fuselab::store PRIVATE fuselab::config fuselab::report fuselab::system ${CSV_LIBRARY})
