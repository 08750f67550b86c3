fuselab_library(export PUBLIC fuselab::store PRIVATE fuselab::config fuselab::report fuselab::system)
