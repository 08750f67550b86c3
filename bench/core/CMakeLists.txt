fuselab_library(core PUBLIC fuselab::base)
