# The settings that every target of this project is compiled with.
function(fusewise_settings target)
  target_compile_features(${target} PUBLIC cxx_std_23)
  # A contracted a*b + c would differ from NumPy's.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
  # A warm call takes a few hundred nanoseconds, so even jumps through the PLT count.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-fno-plt -fno-semantic-interposition>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # The standard headers take longer to compile than most sources, so a directory is one translation unit.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FUSEWISE_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^$]*\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# A directory of the compiler as a static library, fusewise_DIRECTORY, that links the remaining arguments.
function(fusewise_component directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${directory}/*.cpp)
  add_library(fusewise_${directory} STATIC ${sources})
  fusewise_settings(fusewise_${directory})
  target_include_directories(fusewise_${directory} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(fusewise_${directory} PUBLIC ${ARGN})
endfunction()

# The library that applications link, made of these components.
function(fusewise_shared_library)
  add_library(fusewise SHARED)
  add_library(fusewise::fusewise ALIAS fusewise)
  foreach(directory IN LISTS ARGN)
    target_sources(fusewise PRIVATE $<TARGET_OBJECTS:fusewise_${directory}>)
    target_link_libraries(fusewise PRIVATE fusewise_${directory})
  endforeach()
  target_compile_features(fusewise INTERFACE cxx_std_23)
  target_include_directories(fusewise INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # Worker threads outlive a dlclose, so their code must too.
  target_link_options(fusewise PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  set_target_properties(fusewise PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
  # A wheel cannot hold the symbolic links of a versioned library.
  if(SKBUILD)
    set_target_properties(fusewise PROPERTIES OUTPUT_NAME fusewise-python)
  else()
    set_target_properties(fusewise PROPERTIES VERSION ${PROJECT_VERSION}
                          SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
endfunction()
