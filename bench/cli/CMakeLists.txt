find_package(CLI11 2 REQUIRED)

fuselab_library(cli
    PUBLIC fuselab::run
    PRIVATE CLI11::CLI11 fuselab::bisect fuselab::engine_report fuselab::engine_worker fuselab::export fuselab::github
            fuselab::pages fuselab::step_report fuselab::store fuselab::synthetic)

add_executable(fuselab main.cpp)
fuselab_configure(fuselab)
target_link_libraries(fuselab PRIVATE fuselab::cli)
add_dependencies(fuselab fuselab-engine-worker)
install(TARGETS fuselab RUNTIME DESTINATION bin)
