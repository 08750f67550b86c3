find_package(tomlplusplus 3 REQUIRED)

fuselab_library(options PUBLIC fuselab::base PRIVATE fuselab::import fuselab::system tomlplusplus::tomlplusplus)
