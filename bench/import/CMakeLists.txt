fuselab_library(import PUBLIC fuselab::core PRIVATE nlohmann_json::nlohmann_json)

fuselab_subdirectories()
