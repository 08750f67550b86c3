fuselab_test(compare USES fuselab::compare fuselab::report)
