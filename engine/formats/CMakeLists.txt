fuselab_library(formats PUBLIC fuselab::base)
# Quantized caches must hold the same bytes whatever the build type and the processor.
target_compile_options(fuselab_formats PRIVATE -O2 -ffp-contract=off)

add_subdirectory(gguf)
