find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)

fuselab_library(builder PUBLIC fuselab::config fuselab::system
                PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto ZLIB::ZLIB)
