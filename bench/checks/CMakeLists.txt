fuselab_library(checks PUBLIC fuselab::drivers fuselab::options fuselab::system fuselab::import)
