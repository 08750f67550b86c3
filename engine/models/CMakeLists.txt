fuselab_subdirectories()
fuselab_library(models PUBLIC fuselab::blocks)
