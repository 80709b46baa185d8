fusewise_tests(cli fusewise_npy)
