fuselab_subdirectories()
