find_package(ICU REQUIRED COMPONENTS uc)

fuselab_library(core PUBLIC fuselab::base PRIVATE ICU::uc)
