fuselab_library(bisect PUBLIC fuselab::builder fuselab::trace fuselab::core PRIVATE fuselab::report)
