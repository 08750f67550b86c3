fuselab_test(formats USES fuselab::formats)

add_subdirectory(gguf)
