fuselab_test(run USES fuselab::run)

fuselab_subdirectories()
