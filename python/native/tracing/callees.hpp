#pragma once

#include <memory>

#include "python/native/tracing/objects.hpp"

namespace fw::python {

/// How a call can be recorded. `fusewise._callees` assigns these.
enum class Form : std::uint8_t {
  none,
  elementwise,  ///< Its type does not depend on the extents, and its operands are broadcast.
  shaped,
  view,           ///< A shaped operation that is free on an array that is not pending.
  creation,       ///< A shaped operation whose size follows from its numbers.
  contraction,    ///< A shaped operation that NumPy leaves to BLAS.
  outer_product,  ///< A shaped operation whose size is the product of its operands' sizes.
  in_place,       ///< An augmented assignment. `Callee::related` is its operator.
  get_item,
  set_item,
  get_attribute,
  has_attribute,
  instance_test,
  substitute,  ///< An update. `Callee::related` does the same with subscripts.

  sum,  ///< Python's built-in.
};

/// What a call that runs at once can do, if its arguments are plain.
enum class Effect : std::uint8_t {
  unknown,
  writes_arguments,
  reads_arguments,
  reads_layout,       ///< It reads dtypes and shapes, and no element.
  iterates,           ///< It iterates over its arguments or looks up keys, and does not inspect the items.
  mutates_container,  ///< It does the same, and adds items to a built-in container or removes some.
  stores,             ///< It keeps its arguments in a built-in container.
  none,               ///< It is harmless, even on arguments that are not plain.
};

/// What is known of a function of NumPy or of Python itself.
struct Callee {
  nb::object function;  ///< For a method, the unbound descriptor.
  Form form = Form::none;
  Effect effect = Effect::unknown;
  /// A bit for each argument whose numbers are literals in the formula, and not inputs.
  std::uint32_t literal_arguments = 0;
  /// The second argument is an exponent that may change, so it is a literal only if its value is special.
  bool has_variable_exponent = false;
  /// The number of inputs of a ufunc or of `clip`, which an output may follow, and otherwise 0.
  std::size_t ufunc_input_count = 0;
  /// The operator of an augmented assignment, the ufunc of an arithmetic operator, the Python code behind a
  /// NumPy function, or `None`.
  nb::object related;
};

/// Returns the description of `function`. It is never evicted: if the cache is full, its `function` is null.
const Callee& find_callee(PyObject* function);

/// Returns the method descriptor of the built-in `type` that has this definition, or null.
PyObject* find_method_descriptor(PyTypeObject* type, PyMethodDef* definition);

PyTypeObject* get_ufunc_type();

/// Returns the description of a function that `fusewise._tracing` exports.
const Callee& find_named_callee(const char* name);

}  // namespace fw::python
