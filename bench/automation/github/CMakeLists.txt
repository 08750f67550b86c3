find_package(OpenSSL REQUIRED)

fuselab_library(github
    PUBLIC fuselab::run fuselab::store fuselab::system
    PRIVATE fuselab::pages fuselab::stats OpenSSL::Crypto)
add_dependencies(fuselab_github fuselab-sandbox)
