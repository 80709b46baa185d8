fusewise_tests(runtime fusewise_api)
