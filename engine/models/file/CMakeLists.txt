fuselab_library(model_file PUBLIC fuselab::gguf)
