fuselab_test(gguf USES fuselab::gguf)
