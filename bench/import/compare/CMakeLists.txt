fuselab_library(compare PUBLIC fuselab::core fuselab::import PRIVATE fuselab::stats)
