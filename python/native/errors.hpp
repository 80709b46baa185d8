#pragma once

#include <exception>

namespace fw::python {

/// Sets Python's error indicator from a C++ exception.
void set_python_error(const std::exception_ptr& exception);

}  // namespace fw::python
