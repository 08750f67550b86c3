fuselab_library(arms PUBLIC fuselab::builder fuselab::core fuselab::config fuselab::system
                PRIVATE fuselab::fusion fuselab::gguf fuselab::synthetic)

fuselab_subdirectories()
