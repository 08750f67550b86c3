# What an installation holds, apart from the programs and injected libraries, whose own folders install them.
# The program finds its files from where it lies, so these paths are fixed, and an installation can be moved.

# The build folder is laid out as an installation is.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/fuselab)
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/share/fuselab/profiles ${PROJECT_BINARY_DIR}/share/fuselab/deploy)
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} profiles/* deploy/*)
foreach(file IN LISTS shipped)
    configure_file(${file} ${PROJECT_BINARY_DIR}/share/fuselab/${file} COPYONLY)
endforeach()
install(DIRECTORY profiles deploy DESTINATION share/fuselab USE_SOURCE_PERMISSIONS)

# In a file, so that a new commit compiles and links nothing; and last, so that a failed build keeps the old one.
set(commit_file ${PROJECT_BINARY_DIR}/share/fuselab/commit)
add_custom_target(commit ALL VERBATIM COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DFILE=${commit_file}
                  -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake)
add_dependencies(commit fuselab)
install(FILES ${commit_file} DESTINATION share/fuselab OPTIONAL)

install(FILES deploy/completion/bash DESTINATION share/bash-completion/completions RENAME fuselab)
install(FILES deploy/completion/fish DESTINATION share/fish/vendor_completions.d RENAME fuselab.fish)
install(FILES deploy/completion/zsh DESTINATION share/zsh/vendor-completions RENAME _fuselab)

install(FILES README.md DESTINATION share/doc/fuselab)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual-links)
foreach(folder profiles deploy) # which the manual links to
    file(CREATE_LINK ../../fuselab/${folder} ${PROJECT_BINARY_DIR}/manual-links/${folder} SYMBOLIC)
endforeach()
install(DIRECTORY docs examples results ${PROJECT_BINARY_DIR}/manual-links/ DESTINATION share/doc/fuselab)

# The engine, for find_package(fuselab).
fuselab_targets_below(${PROJECT_SOURCE_DIR}/engine libraries)
list(REMOVE_ITEM libraries fuselab_sycl_module fuselab_loader_check) # parts of libraries that are opened at run time
install(TARGETS ${libraries} EXPORT fuselab
        ARCHIVE DESTINATION lib/fuselab INCLUDES DESTINATION include/fuselab)
install(DIRECTORY engine DESTINATION include/fuselab FILES_MATCHING PATTERN *.hpp
        REGEX "/backends/(cpu|cuda|sycl)$" EXCLUDE)
target_compile_features(fuselab_base INTERFACE cxx_std_20)
install(EXPORT fuselab NAMESPACE fuselab:: FILE fuselab-targets.cmake DESTINATION lib/cmake/fuselab)

include(CMakePackageConfigHelpers)
configure_file(cmake/fuselab-config.cmake.in package/fuselab-config.cmake @ONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/fuselab-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION lib/cmake/fuselab)
