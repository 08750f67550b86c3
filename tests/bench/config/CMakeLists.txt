fuselab_test(config USES fuselab::config)
