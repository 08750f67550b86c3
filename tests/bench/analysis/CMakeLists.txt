fuselab_test(analysis USES fuselab::analysis)
