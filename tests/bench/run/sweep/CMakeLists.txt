fuselab_test(sweep USES fuselab::sweep fuselab::report)
