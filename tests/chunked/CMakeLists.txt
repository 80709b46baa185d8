fusewise_tests(chunked fusewise)
