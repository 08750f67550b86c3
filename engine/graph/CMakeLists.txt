fuselab_library(graph PUBLIC fuselab::formats)
