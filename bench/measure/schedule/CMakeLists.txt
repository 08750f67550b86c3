fuselab_library(schedule PUBLIC fuselab::config fuselab::devices fuselab::drivers fuselab::stats PRIVATE Threads::Threads)
