fuselab_library(report PUBLIC fuselab::compare fuselab::core nlohmann_json::nlohmann_json)

fuselab_subdirectories()
