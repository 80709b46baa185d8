#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "fusewise/kernel.hpp"
#include "python/native/small_vector.hpp"

/// Conversions between NumPy's objects and fusewise's.
namespace fw::python {

namespace nb = nanobind;

using Objects = std::span<PyObject* const>;

/// The result of `fusewise.donate`.
struct Donation {
  nb::object array;
};

void import_numpy();

/// The items are borrowed from `list`.
inline Objects get_items(const nb::list& list) { return {PySequence_Fast_ITEMS(list.ptr()), list.size()}; }

/// The arguments and outputs of a call, read without a copy. The objects must outlive it.
class Operands {
 public:
  /// `out` is null, one array, or a tuple of them.
  Operands(const Kernel& kernel, Objects inputs, PyObject* out);

  /// False if some object is neither an ndarray nor a number, and Python has to convert it first.
  [[nodiscard]] bool is_supported() const { return is_supported_; }
  [[nodiscard]] std::span<const Argument> arguments() const { return arguments_.span(); }
  [[nodiscard]] std::span<const View> outputs() const { return outputs_.span(); }

 private:
  bool read_argument(const Kernel& kernel, std::size_t index, PyObject* object);
  bool read_outputs(const Kernel& kernel, PyObject* out);

  bool is_supported_ = false;
  SmallVector<Argument> arguments_;
  SmallVector<View> outputs_;
};

/// Returns an ndarray for result `index` of `call`, and sets `address` to its data. A result that is stored
/// in a donated input holds a reference to that input.
nb::object make_result(const Call& call, std::size_t index, Objects inputs, void*& address);

/// Returns an ndarray that shares the ownership of `array`.
nb::object wrap_array(const Array& array);

/// Returns a NumPy scalar if `array` is 0-d, and otherwise `array` itself.
nb::object convert_0d_to_scalar(nb::object array);

}  // namespace fw::python
