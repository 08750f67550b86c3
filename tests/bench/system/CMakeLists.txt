fuselab_test(system USES fuselab::system NEEDS fuselab-sandbox)
