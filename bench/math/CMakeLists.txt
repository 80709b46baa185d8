foreach(program IN ITEMS table sweep)
  add_executable(math_${program} EXCLUDE_FROM_ALL ${program}.cpp)
  fusewise_settings(math_${program})
  target_compile_options(math_${program} PRIVATE -O2)
  target_link_libraries(math_${program} PRIVATE math_oracle)
endforeach()

# The table finds SLEEF's and libmvec's functions by name.
target_compile_definitions(math_table PRIVATE SLEEF_LIBRARY="${SLEEF_LIBRARY}")
target_link_libraries(math_table PRIVATE ${CMAKE_DL_LIBS})
