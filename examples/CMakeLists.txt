# Each example checks its own results, and so runs as a test.
foreach(name first computed_column simulation)
  add_executable(example_${name} ${name}.cpp)
  fusewise_settings(example_${name})
  target_link_libraries(example_${name} PRIVATE fusewise::fusewise)
  add_dependencies(test_programs example_${name})
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
