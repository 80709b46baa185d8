fusewise_tests(graph fusewise_api)
