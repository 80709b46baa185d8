find_package(benchmark QUIET)
fusewise_require(libbenchmark-dev benchmark_FOUND)
find_package(tomlplusplus QUIET)
fusewise_require(libtomlplusplus-dev tomlplusplus_FOUND)

# The baselines get every flag that makes them faster. Also linking with -ffast-math would flush subnormals in
# the whole process.
add_library(fusewise_baselines OBJECT EXCLUDE_FROM_ALL handwritten.cpp streaming.cpp)
fusewise_settings(fusewise_baselines)
target_compile_options(fusewise_baselines PRIVATE -O3 -march=native -mprefer-vector-width=512 -ffast-math
                       -ffp-contract=fast -fopenmp-simd)
target_include_directories(fusewise_baselines PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fusewise_baselines PUBLIC fusewise TBB::tbb mvec)

add_executable(fusewise_bench EXCLUDE_FROM_ALL cases.cpp main.cpp summary.cpp workloads.cpp)
fusewise_settings(fusewise_bench)
target_compile_definitions(fusewise_bench PRIVATE FUSEWISE_BENCH_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(fusewise_bench PRIVATE fusewise_baselines benchmark::benchmark tomlplusplus::tomlplusplus)

add_subdirectory(math)
add_subdirectory(scheduler)
