cmake_minimum_required(VERSION 4.4)
project(fusewise VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "A JIT compiler for fused array formulas on the CPU")

option(FUSEWISE_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(FUSEWISE_CLI "Build the fusewise command" ${PROJECT_IS_TOP_LEVEL})
option(FUSEWISE_PYTHON "Build the Python package; Python_EXECUTABLE must have NumPy and nanobind" OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "fusewise needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}; "
                      "set CXX, and remove the build directory")
endif()
# There are no C++ modules, and scanning for them would preprocess each source twice.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Toolchain.cmake)
endif()
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each directory uses only those before it.
fusewise_component(ir)
fusewise_component(frontend fusewise_ir)
target_link_libraries(fusewise_frontend PRIVATE fusewise_utf8proc)
fusewise_component(rewrites fusewise_ir)
fusewise_component(jit fusewise_ir)
target_link_libraries(fusewise_jit PRIVATE fusewise_llvm)
fusewise_component(runtime fusewise_frontend fusewise_rewrites fusewise_jit TBB::tbb fusewise_xsimd)
# xsimd takes its instruction set from the compiler's flags.
set_source_files_properties(runtime/reference/kernels_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
target_compile_definitions(fusewise_runtime PRIVATE FUSEWISE_VERSION="${PROJECT_VERSION}")
fusewise_component(capi fusewise_runtime fusewise_dlpack)
target_compile_definitions(fusewise_capi PRIVATE FUSEWISE_VERSION="${PROJECT_VERSION}")
fusewise_shared_library(ir frontend rewrites jit runtime capi)

if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
if(FUSEWISE_CLI OR FUSEWISE_PYTHON OR FUSEWISE_TESTS)
  add_subdirectory(cli)
endif()
if(FUSEWISE_PYTHON)
  add_subdirectory(python)
endif()
if(FUSEWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
