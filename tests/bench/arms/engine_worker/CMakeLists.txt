fuselab_test(engine_worker USES fuselab::engine_worker fuselab::synthetic)
