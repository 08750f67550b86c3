fuselab_library(arms PUBLIC fuselab::builder fuselab::core fuselab::config fuselab::system)

fuselab_subdirectories()
