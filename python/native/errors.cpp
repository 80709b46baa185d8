#include "python/native/errors.hpp"

#include <nanobind/nanobind.h>

#include <new>

#include "fusewise/error.hpp"

namespace fw::python {
namespace {

namespace nb = nanobind;

/// Returns the name of a class in `fusewise._errors`.
const char* get_exception_class_name(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::syntax: return "FormulaSyntaxError";
    case Error::Kind::type: return "FormulaTypeError";
    case Error::Kind::value: return "FormulaValueError";
    case Error::Kind::index: return "FormulaIndexError";
    case Error::Kind::axis: return "FormulaAxisError";
    case Error::Kind::overflow: return "FormulaOverflowError";
    case Error::Kind::zero_division: return "FormulaZeroDivisionError";
    case Error::Kind::limit: return "LimitError";
    case Error::Kind::unsupported: return "UnsupportedError";
    case Error::Kind::memory: return "AllocationError";
    case Error::Kind::internal: return "InternalError";
    // Python reads no files through C++, and a signal handler raises its own exception.
    case Error::Kind::io:
    case Error::Kind::cancelled: break;
  }
  return "Error";
}

void set_fusewise_error(const Error& error) {
  try {
    // A message may quote a source line that was truncated inside a UTF-8 sequence.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    const nb::object type =
        nb::module_::import_("fusewise._errors").attr(get_exception_class_name(error.kind()));
    const nb::object exception = type(message, error.line(), error.column());
    PyErr_SetObject(type.ptr(), exception.ptr());
  } catch (nb::python_error& failure) {
    failure.restore();
  }
}

}  // namespace

void set_python_error(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_fusewise_error(error);
  } catch (const std::bad_alloc&) {
    set_fusewise_error(Error(Error::Kind::memory, "out of memory"));
  } catch (const std::exception& error) {
    set_fusewise_error(Error(Error::Kind::internal, error.what()));
  }
}

}  // namespace fw::python
