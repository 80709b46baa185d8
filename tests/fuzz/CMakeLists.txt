# libFuzzer targets for the project's own parsers. `./dev fuzz` builds and runs them.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

function(fusewise_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  fusewise_settings(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

fusewise_fuzzer(formula fusewise_frontend fusewise_rewrites)
fusewise_fuzzer(ir_text fusewise_ir)
fusewise_fuzzer(npy fusewise_npy)
