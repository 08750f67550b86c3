fuselab_test(pages USES fuselab::export fuselab::pages fuselab::stats fuselab::system)
