find_package(Eigen3 QUIET NO_MODULE)
fusewise_require(libeigen3-dev Eigen3_FOUND)
fusewise_tests(containers fusewise Eigen3::Eigen)
