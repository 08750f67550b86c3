find_package(Boost 1.74 REQUIRED CONFIG)

fuselab_library(compare PUBLIC fuselab::core fuselab::import PRIVATE fuselab::stats Boost::headers)
