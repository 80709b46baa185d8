# A separate library so that it can be optimised: it visits every element of every result.
file(GLOB engine CONFIGURE_DEPENDS engine/*.cpp)
add_library(fusewise_harness STATIC ${engine})
fusewise_settings(fusewise_harness)
target_compile_options(fusewise_harness PRIVATE -O1)
target_link_libraries(fusewise_harness PUBLIC fusewise fusewise_ir TBB::tbb)

fusewise_tests(harness fusewise_harness)

set(streaming_graph_count 300)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(streaming_graph_count 50)
endif()
add_test(NAME harness_streaming COMMAND harness_tests --gtest_brief=1 --gtest_filter=GeneratedGraphs.*)
set_tests_properties(harness_streaming PROPERTIES ENVIRONMENT
  "FUSEWISE_VERIFY=1;FUSEWISE_NO_L3=1;FUSEWISE_ONE_FORM=1;FUSEWISE_SEED=1000000;FUSEWISE_GRAPHS=${streaming_graph_count}")
