include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fusewise)
install(TARGETS fusewise EXPORT fusewise INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/fusewise TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)

# The shared library needs no other package of its users, so its targets are the whole configuration.
install(EXPORT fusewise NAMESPACE fusewise:: FILE fusewise-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(fusewise-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/fusewise-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the file, so that `cmake --install --prefix` and moving the tree both work.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/fusewise.pc.in fusewise.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fusewise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
