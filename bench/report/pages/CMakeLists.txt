fuselab_library(pages PUBLIC fuselab::report fuselab::store PRIVATE fuselab::config fuselab::system)
