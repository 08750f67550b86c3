find_package(CLI11 2 REQUIRED)

fuselab_library(cli
    PUBLIC
        fuselab::fleet
        fuselab::config
        fuselab::report
    PRIVATE
        CLI11::CLI11
        fuselab::arms
        fuselab::bisect
        fuselab::builder
        fuselab::trace
        fuselab::export
        fuselab::github
        fuselab::pages
        fuselab::checks
        fuselab::engine_worker
        fuselab::explain
        fuselab::fusion
        fuselab::store
        fuselab::sweep
        fuselab::synthetic
        fuselab::system
)
target_compile_definitions(fuselab_cli PRIVATE FUSELAB_VERSION="${PROJECT_VERSION}")

add_executable(fuselab main.cpp)
fuselab_configure(fuselab)
target_link_libraries(fuselab PRIVATE fuselab::cli)
add_dependencies(fuselab fuselab-engine-worker)
install(TARGETS fuselab RUNTIME DESTINATION bin)
