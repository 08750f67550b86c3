fuselab_library(sweep PUBLIC fuselab::census fuselab::devices fuselab::drivers fuselab::options fuselab::stats PRIVATE fuselab::import Threads::Threads)
