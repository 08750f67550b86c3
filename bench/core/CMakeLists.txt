find_package(ICU REQUIRED COMPONENTS uc)

fuselab_library(core PUBLIC fuselab::base PRIVATE ICU::uc)
target_compile_definitions(fuselab_core PRIVATE FUSELAB_VERSION="${PROJECT_VERSION}")
