find_library(MPFR_LIBRARY mpfr)
fusewise_require(libmpfr-dev MPFR_LIBRARY)

# Shared with bench/math, whose sweeps spend their time here.
add_library(math_oracle STATIC oracle/accuracy.cpp oracle/function_specs.cpp
            oracle/screen.cpp oracle/special_function_specs.cpp)
fusewise_settings(math_oracle)
target_compile_options(math_oracle PRIVATE -O2)
target_include_directories(math_oracle PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(math_oracle PUBLIC fusewise ${MPFR_LIBRARY} PRIVATE fusewise_ir)

fusewise_tests(math math_oracle)
