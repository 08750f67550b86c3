fuselab_library(sweep PUBLIC fuselab::schedule fuselab::trace)
