# Defaults for a build of fusewise on its own. A project that adds it as a subdirectory keeps its own.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

# mold links static LLVM several times sooner than the default linker.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold FUSEWISE_HAS_MOLD)
if(FUSEWISE_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Clang, which runs the sanitizers, the fuzzers and clang-tidy, would take the distribution's older libstdc++.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc_directory)
  cmake_path(NORMAL_PATH gcc_directory)
  add_compile_options(--gcc-install-dir=${gcc_directory})
  add_link_options(--gcc-install-dir=${gcc_directory})
endif()

# A Python package runs in processes that have an older libstdc++, so each of its binaries has a hidden copy.
# libgcc's arithmetic routines are static too. Its unwinder stays shared, since a process must have only one.
if(SKBUILD)
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--gc-sections)
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lgcc")
endif()
