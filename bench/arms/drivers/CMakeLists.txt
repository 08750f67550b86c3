fuselab_library(drivers PUBLIC fuselab::core fuselab::protocol fuselab::system PRIVATE fuselab::import nlohmann_json::nlohmann_json)
