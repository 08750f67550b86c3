fuselab_library(analysis PUBLIC fuselab::core PRIVATE nlohmann_json::nlohmann_json)
