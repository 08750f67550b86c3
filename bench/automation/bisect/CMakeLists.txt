fuselab_library(bisect PUBLIC fuselab::builder fuselab::run)
