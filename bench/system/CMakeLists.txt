find_package(CURL 7.62 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)

fuselab_library(system PUBLIC fuselab::core PRIVATE OpenSSL::Crypto Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
# libcurl is loaded when it is first needed, so only its headers are used here.
target_include_directories(fuselab_system SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})

add_subdirectory(warden)
