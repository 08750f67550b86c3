fuselab_library(pages PUBLIC fuselab::report fuselab::store PRIVATE fuselab::checks fuselab::config fuselab::system)
