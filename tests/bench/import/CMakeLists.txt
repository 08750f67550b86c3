fuselab_test(import USES fuselab::import fuselab::system)
target_compile_definitions(import_test PRIVATE FUSELAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

fuselab_subdirectories()
