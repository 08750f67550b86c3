fuselab_library(fleet PUBLIC fuselab::sweep PRIVATE fuselab::store Threads::Threads)
