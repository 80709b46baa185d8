#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "python/native/arrays.hpp"
#include "python/native/errors.hpp"
#include "python/native/numpy_api.hpp"

// Deferred execution for `jit`; see docs/architecture.md. In this directory, a function that runs the user's
// code reports its exception as the C API does, by a null result, because a C++ exception is far slower.
namespace fw::python {

/// The arguments of a vectorcall.
struct CallArguments {
  Objects values;                ///< The positional arguments, and then the values of the keywords.
  PyObject* keywords = nullptr;  ///< A tuple of names, or null.

  [[nodiscard]] std::size_t get_positional_count() const {
    return values.size() - (keywords != nullptr ? static_cast<std::size_t>(PyTuple_GET_SIZE(keywords)) : 0);
  }
};

using CacheKey = std::vector<std::uint64_t>;

inline std::uint64_t combine_hash(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

struct CacheKeyHash {
  using is_transparent = void;
  std::size_t operator()(std::span<const std::uint64_t> words) const {
    std::uint64_t hash = 0;
    for (const std::uint64_t word : words) hash = combine_hash(hash, word);
    return hash;
  }
};

struct CacheKeyEqual {
  using is_transparent = void;
  bool operator()(std::span<const std::uint64_t> left, std::span<const std::uint64_t> right) const {
    return std::ranges::equal(left, right);
  }
};

inline std::uint64_t to_word(const void* address) { return reinterpret_cast<std::uint64_t>(address); }
inline PyArrayObject* as_ndarray(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

inline std::span<const npy_intp> get_shape(nb::handle array) {
  return {PyArray_DIMS(as_ndarray(array)), static_cast<std::size_t>(PyArray_NDIM(as_ndarray(array)))};
}

inline std::span<const npy_intp> get_strides(nb::handle array) {
  return {PyArray_STRIDES(as_ndarray(array)), get_shape(array).size()};
}

inline npy_intp count_elements(std::span<const npy_intp> shape) {
  npy_intp count = 1;
  for (const npy_intp extent : shape) count *= extent;
  return count;
}

inline bool is_python_number(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object);
}

inline bool is_exact_sequence(PyObject* object) {
  return PyTuple_CheckExact(object) || PyList_CheckExact(object);
}

/// The items are borrowed from `sequence`, a list or a tuple.
inline Objects get_sequence_items(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence))};
}

inline nb::object call_object(PyObject* callable, CallArguments arguments) {
  return nb::steal(PyObject_Vectorcall(callable, arguments.values.data(), arguments.get_positional_count(),
                                       arguments.keywords));
}

inline nb::object steal_or_throw(PyObject* object) {
  if (object == nullptr) nb::raise_python_error();
  return nb::steal(object);
}

inline nb::object to_tuple(Objects items) {
  nb::object tuple = steal_or_throw(PyTuple_New(static_cast<Py_ssize_t>(items.size())));
  for (std::size_t index = 0; index < items.size(); ++index)
    PyTuple_SET_ITEM(tuple.ptr(), index, Py_NewRef(items[index]));
  return tuple;
}

/// Returns `(args, kwargs)`.
inline nb::tuple to_args_and_kwargs(CallArguments arguments) {
  const std::size_t count = arguments.get_positional_count();
  nb::dict keywords;
  for (std::size_t index = count; index < arguments.values.size(); ++index)
    keywords[nb::handle(PyTuple_GET_ITEM(arguments.keywords, index - count))] =
        nb::handle(arguments.values[index]);
  return nb::make_tuple(to_tuple(arguments.values.first(count)), keywords);
}

/// Returns the result of `body` with the C API's convention.
template <class Body>
PyObject* run_as_c_api(Body body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    set_python_error(std::current_exception());
    return nullptr;
  }
}

/// Returns an attribute of `fusewise._tracing`, which makes the decisions that are cached here.
inline nb::object get_tracing_attribute(const char* name) {
  // A plain pointer has no initialisation guard, which could deadlock with the import lock.
  static PyObject* module = nullptr;
  if (module == nullptr) module = nb::module_::import_("fusewise._tracing").release().ptr();
  return nb::handle(module).attr(name);
}

}  // namespace fw::python
