# Fails with a message that names the Debian `package`, unless the condition in the remaining arguments is true.
function(fusewise_require package)
  if(NOT (${ARGN}))
    message(FATAL_ERROR "fusewise needs the Debian package ${package}, or your system's equivalent:\n"
                        "  sudo apt-get install ${package}")
  endif()
endfunction()

# Defines the interface target fusewise_NAME for the include directory that contains `header`.
function(fusewise_header_library name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  fusewise_require(${package} ${name}_INCLUDE_DIR)
  add_library(fusewise_${name} INTERFACE)
  target_include_directories(fusewise_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

find_package(TBB QUIET)
fusewise_require(libtbb-dev TBB_FOUND)

fusewise_header_library(dlpack dlpack/dlpack.h libdlpack-dev)
fusewise_header_library(xsimd xsimd/xsimd.hpp libxsimd-dev)

# Unicode normalisation of identifiers.
fusewise_header_library(utf8proc utf8proc.h libutf8proc-dev)
find_library(UTF8PROC_LIBRARY utf8proc)
fusewise_require(libutf8proc-dev UTF8PROC_LIBRARY)
target_link_libraries(fusewise_utf8proc INTERFACE ${UTF8PROC_LIBRARY})

find_package(LLVM 22.1 QUIET CONFIG HINTS /usr/lib/llvm-22)
fusewise_require(llvm-22-dev LLVM_FOUND)
fusewise_require(zlib1g-dev NOT LLVM_ENABLE_ZLIB OR ZLIB_FOUND)
fusewise_require(libzstd-dev NOT LLVM_ENABLE_ZSTD OR zstd_FOUND)

# Static, because users load other copies of LLVM (Numba, JAX) into the same process.
llvm_map_components_to_libnames(llvm_libraries orcjit orcdebugging orctargetprocess x86codegen)
add_library(fusewise_llvm INTERFACE)
target_include_directories(fusewise_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(fusewise_llvm INTERFACE ${llvm_libraries})
# LLVM lists dependencies, such as Z3, that these components never call.
target_link_options(fusewise_llvm INTERFACE LINKER:--as-needed LINKER:--gc-sections)

# The baseline for the math functions, in tests and benchmarks only.
if(FUSEWISE_TESTS)
  find_library(SLEEF_LIBRARY sleef)
  fusewise_require(libsleef-dev SLEEF_LIBRARY)
endif()
