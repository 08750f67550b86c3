find_package(OpenSSL REQUIRED)

fuselab_library(github
    PUBLIC fuselab::trace fuselab::report fuselab::store fuselab::system
    PRIVATE fuselab::config fuselab::pages fuselab::stats OpenSSL::Crypto)
