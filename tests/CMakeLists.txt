find_package(GTest QUIET)
fusewise_require(libgtest-dev GTest_FOUND)
fusewise_require(libgmock-dev TARGET GTest::gmock)

# Tests spend their time in the libraries, so optimising their own code would only slow the build. They share
# a precompiled header, for which all must have the same flags.
function(fusewise_test_settings target)
  fusewise_settings(${target})
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endfunction()

add_library(fusewise_test_main OBJECT main.cpp)
fusewise_test_settings(fusewise_test_main)
target_link_libraries(fusewise_test_main PUBLIC GTest::gmock)
target_precompile_headers(fusewise_test_main PRIVATE <gmock/gmock.h> <gtest/gtest.h> <cmath> <random> <span>)

# Builds every program that CTest runs.
add_custom_target(test_programs)

# Adds one test program for a subdirectory of tests/, linked with the remaining arguments. A directory that
# needs only the public API links `fusewise`, which avoids linking LLVM again.
function(fusewise_tests directory)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)
  add_executable(${directory}_tests ${sources})
  fusewise_test_settings(${directory}_tests)
  target_link_libraries(${directory}_tests PRIVATE ${ARGN} fusewise_test_main)
  target_precompile_headers(${directory}_tests REUSE_FROM fusewise_test_main)
  add_dependencies(test_programs ${directory}_tests)
  add_test(NAME ${directory} COMMAND ${directory}_tests --gtest_brief=1)
  set_tests_properties(${directory} PROPERTIES ENVIRONMENT FUSEWISE_VERIFY=1)
endfunction()

file(GLOB list_files CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS list_files)
  cmake_path(GET list_file PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
