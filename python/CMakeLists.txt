find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
fusewise_require(python3-dev Python_FOUND)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB tracing_sources CONFIGURE_DEPENDS native/tracing/*.cpp)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(fusewise_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN fusewise ${native_sources} ${tracing_sources})
# The hooks run for every operation, and one translation unit lets them be inlined.
set_target_properties(fusewise_python PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${tracing_sources} PROPERTIES UNITY_GROUP tracing)
fusewise_settings(fusewise_python)
target_include_directories(fusewise_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fusewise_python PRIVATE fusewise Python::NumPy)

# The package imports from the build tree, with CMAKE_CURRENT_BINARY_DIR on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/fusewise)
set_target_properties(fusewise_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fusewise fusewise/*.py*)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fusewise/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin/fusewise ${package}/fusewise SYMBOLIC)

if(SKBUILD)
  set_target_properties(fusewise_python fusewise_cli PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS fusewise fusewise_python fusewise_cli DESTINATION fusewise)

  # Debian's notices refer to the texts under common-licenses.
  install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION fusewise/notices OPTIONAL)
  foreach(name llvm-22-dev libtbb-dev libzstd-dev libxsimd-dev libutf8proc-dev libdlpack-dev libcli11-dev)
    install(FILES /usr/share/doc/${name}/copyright DESTINATION fusewise/notices RENAME ${name}.txt OPTIONAL)
  endforeach()
  file(GLOB nanobind_licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${nanobind_licence} DESTINATION fusewise/notices RENAME nanobind.txt)
  # robin-map comes inside nanobind, with its licence at the top of each file.
  install(FILES ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h DESTINATION fusewise/notices OPTIONAL)
endif()
