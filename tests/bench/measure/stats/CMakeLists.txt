fuselab_test(stats USES fuselab::stats fuselab::base)
