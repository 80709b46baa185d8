# A separate program, because it replaces the global operator new.
fusewise_tests(allocation fusewise TBB::tbb)
