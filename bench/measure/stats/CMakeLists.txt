find_package(Boost 1.74 REQUIRED CONFIG)

fuselab_library(stats PUBLIC fuselab::core PRIVATE Boost::headers)
