fuselab_library(checks PUBLIC fuselab::drivers fuselab::config fuselab::system fuselab::import fuselab::trace)
