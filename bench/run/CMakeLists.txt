fuselab_library(run
    PUBLIC fuselab::arms fuselab::checks fuselab::config fuselab::fleet fuselab::report
    PRIVATE fuselab::store Threads::Threads)

fuselab_subdirectories()
