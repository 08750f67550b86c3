fuselab_test(base USES fuselab::base)
