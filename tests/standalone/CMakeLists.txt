# Every object of the runtime is linked, so a reference to the compiler from any of them is a link error.
fusewise_tests(standalone $<TARGET_OBJECTS:fusewise_runtime> fusewise_platform TBB::tbb)
