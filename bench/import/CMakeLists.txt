find_library(CSV_LIBRARY csv REQUIRED)

fuselab_library(import PUBLIC fuselab::core PRIVATE nlohmann_json::nlohmann_json ${CSV_LIBRARY})

fuselab_subdirectories()
