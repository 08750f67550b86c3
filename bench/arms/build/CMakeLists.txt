find_package(OpenSSL REQUIRED)

fuselab_library(builder PUBLIC fuselab::config fuselab::system
                PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)
