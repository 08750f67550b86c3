fuselab_test(builder USES fuselab::builder)
