fuselab_library(protocol)
target_compile_options(fuselab_protocol PRIVATE -O2) # a cut folds every value of a layer's output
