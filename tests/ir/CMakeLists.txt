fusewise_tests(ir fusewise_ir)
