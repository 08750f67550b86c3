fuselab_library(base PUBLIC fmt::fmt)

# level_zero_loader.hpp alone, for the library that is preloaded into other programs.
add_library(fuselab_loader_check INTERFACE)
add_library(fuselab::loader_check ALIAS fuselab_loader_check)
target_link_libraries(fuselab_loader_check INTERFACE ${CMAKE_DL_LIBS})
