fuselab_test(report USES fuselab::report)

fuselab_subdirectories()
