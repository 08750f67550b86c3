find_package(ICU REQUIRED COMPONENTS uc)

fuselab_library(report PUBLIC fuselab::compare fuselab::core nlohmann_json::nlohmann_json PRIVATE ICU::uc)

fuselab_subdirectories()
