find_package(SQLite3 REQUIRED)
if(NOT TARGET SQLite3::SQLite3) # its name from CMake 4.3 on
    add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()

fuselab_library(store PUBLIC fuselab::core fuselab::system PRIVATE nlohmann_json::nlohmann_json SQLite3::SQLite3)
