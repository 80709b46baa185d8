#pragma once

#include "python/native/tracing/objects.hpp"

// A placeholder is an ordinary ndarray with its final dtype, shape and strides, whose elements are pending.
// Its data pointer is in a reserved address range until it is given memory. NumPy can therefore take views of
// it, and type tests and containers need no special case.
namespace fw::python {

struct PlaceholderRange {
  char* begin = nullptr;
  std::uint64_t byte_count = 0;
};

extern PlaceholderRange placeholder_range;

/// Whether `object` is a placeholder, or a view of one.
inline bool is_pending(PyObject* object) {
  return PyArray_CheckExact(object) &&
         to_word(PyArray_DATA(as_ndarray(object))) - to_word(placeholder_range.begin) <
             placeholder_range.byte_count;
}

/// `strides` must be dense. Returns null if the array would exceed the reserved range.
nb::object create_placeholder(PyArray_Descr* dtype, std::span<const npy_intp> shape,
                              std::span<const npy_intp> strides);

/// Returns a new array with the layout of `placeholder`, and uninitialised elements.
nb::object allocate_like(nb::handle placeholder);

/// Moves the memory and the shape of `source`, which has no other reference, to `placeholder`.
void move_data(nb::handle source, nb::handle placeholder);

/// Points a pending `view` into the memory that its `root` has been given.
void relocate_view(nb::handle view, nb::handle root);

}  // namespace fw::python
