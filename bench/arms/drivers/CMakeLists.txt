fuselab_library(drivers PUBLIC fuselab::core fuselab::system PRIVATE fuselab::import nlohmann_json::nlohmann_json)
