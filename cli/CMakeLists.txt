fusewise_header_library(cli11 CLI/CLI.hpp libcli11-dev)

# A separate library, for tests and fuzzers.
add_library(fusewise_npy STATIC npy.cpp)
fusewise_settings(fusewise_npy)
target_include_directories(fusewise_npy PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

add_executable(fusewise_cli check.cpp commands.cpp files.cpp inputs.cpp main.cpp metadata.cpp output_file.cpp
                            signals.cpp)
fusewise_settings(fusewise_cli)
target_link_libraries(fusewise_cli PRIVATE fusewise fusewise_npy fusewise_cli11)
set_target_properties(fusewise_cli PROPERTIES OUTPUT_NAME fusewise RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# All computation is in the library, and CLI11 is slow to optimise.
target_compile_options(fusewise_cli PRIVATE -O0)

if(NOT SKBUILD)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(fusewise_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS fusewise_cli)
endif()
