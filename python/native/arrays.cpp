#include "python/native/arrays.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <optional>
#include <string>

#define FUSEWISE_DEFINE_NUMPY_API
#include "python/native/numpy_api.hpp"
#include "python/native/numpy_dtypes.hpp"
#include "python/native/pooled_allocator.hpp"

namespace fw::python {
namespace {

/// Identifies an operand in an error message. The text is built only if there is an error.
struct OperandName {
  const Kernel* kernel = nullptr;  ///< Null for an output.
  std::size_t index = 0;

  [[nodiscard]] std::string format_quoted() const {
    return "'" + (kernel != nullptr ? kernel->input_names()[index] : "out") + "'";
  }
};

[[noreturn]] void throw_unsupported_dtype(PyArray_Descr* descriptor, OperandName name) {
  throw Error(Error::Kind::type,
              name.format_quoted() + " has dtype " +
                  nb::str(nb::handle(reinterpret_cast<PyObject*>(descriptor))).c_str() +
                  "; fusewise takes bool, integers, floats and complex numbers of up to 64 bits "
                  "per component, and datetime64 and timedelta64 in a single unit");
}

inline DType convert_dtype(PyArray_Descr* descriptor, OperandName name) {
  const std::optional<DType> dtype = find_dtype(descriptor);
  if (!dtype) throw_unsupported_dtype(descriptor, name);
  return *dtype;
}

PyArrayObject* as_array(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }

inline View make_view(PyObject* object, OperandName name) {
  PyArrayObject* array = as_array(object);
  View view;
  view.data = PyArray_DATA(array);
  view.dtype = convert_dtype(PyArray_DESCR(array), name);
  view.writable = PyArray_ISWRITEABLE(array);
  view.swapped = PyArray_ISBYTESWAPPED(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    view.shape.push_back(PyArray_DIM(array, axis));
    view.strides.push_back(PyArray_STRIDE(array, axis));
  }
  return view;
}

Argument convert_integer(PyObject* object, OperandName name) {
  int overflow = 0;
  const long long number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return number;
  const unsigned long long unsigned_number = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return unsigned_number;
  PyErr_Clear();
  throw Error(Error::Kind::overflow,
              name.format_quoted() + " is an integer of more than 64 bits; pass it as a float");
}

Argument convert_scalar(PyObject* object, OperandName name) {
  PyArray_Descr* descriptor = PyArray_DescrFromScalar(object);
  if (descriptor == nullptr) nb::raise_python_error();
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(descriptor));
  const DType dtype = convert_dtype(descriptor, name);
  std::array<std::uint64_t, 2> bits{};
  // `PyArray_ScalarAsCtype` is faster, but gives a pointer for a user-defined dtype.
  if (dtype != DType::bfloat16) {
    PyArray_ScalarAsCtype(object, bits.data());
  } else if (PyArray_Pack(descriptor, bits.data(), object) < 0) {
    nb::raise_python_error();
  }
  return Argument::scalar(dtype, bits.data());
}

/// The ndarray in a donation, or null for any other object.
PyObject* get_donated_array(PyObject* object) {
  if (!nb::isinstance<Donation>(object)) return nullptr;
  PyObject* array = nb::cast<const Donation&>(nb::handle(object)).array.ptr();
  return PyArray_Check(array) ? array : nullptr;
}

bool contains_address(PyArrayObject* array, const void* address) {
  const char* low = PyArray_BYTES(array);
  const char* high = low;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const npy_intp last_offset =
        std::max<npy_intp>(PyArray_DIM(array, axis) - 1, 0) * PyArray_STRIDE(array, axis);
    (last_offset < 0 ? low : high) += last_offset;
  }
  return low <= address && address <= high;
}

nb::object find_donated_base(const View& result, Objects inputs) {
  for (PyObject* input : inputs) {
    PyObject* array = get_donated_array(input);
    if (array != nullptr && contains_address(as_array(array), result.data)) return nb::borrow(array);
  }
  throw Error(Error::Kind::internal, "a result's address is outside every donated array");
}

/// An ndarray over `layout.data`, or over new memory from NumPy's current allocator if that is null.
nb::object create_array(const View& layout) {
  PyArray_Descr* descriptor = make_descriptor(layout.dtype);
  const int rank = static_cast<int>(layout.shape.size());
  const bool has_data = layout.data != nullptr;
  // New memory on one axis can only be contiguous, and without strides NumPy need not check that.
  const npy_intp* strides = has_data || rank > 1 ? layout.strides.begin() : nullptr;
  nb::object array =
      nb::steal(PyArray_NewFromDescr(&PyArray_Type, descriptor, rank, layout.shape.begin(), strides,
                                     layout.data, has_data ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (!array.is_valid()) nb::raise_python_error();
  return array;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
}

Operands::Operands(const Kernel& kernel, Objects inputs, PyObject* out)
    : arguments_(inputs.size()), outputs_(out != nullptr ? kernel.result_count() : 0) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!read_argument(kernel, index, inputs[index])) return;
  }
  is_supported_ = out == nullptr || read_outputs(kernel, out);
}

// Only exact types are weak: np.float64 is a subclass of float, and keeps its dtype.
inline bool Operands::read_argument(const Kernel& kernel, std::size_t index, PyObject* object) {
  const OperandName name{&kernel, index};
  if (PyArray_CheckExact(object)) {
    arguments_.emplace_back(make_view(object, name));
  } else if (PyFloat_CheckExact(object)) {
    arguments_.emplace_back(PyFloat_AS_DOUBLE(object));
  } else if (PyLong_CheckExact(object)) {
    arguments_.emplace_back(convert_integer(object, name));
  } else if (PyBool_Check(object)) {
    arguments_.emplace_back(object == Py_True);
  } else if (PyComplex_CheckExact(object)) {
    arguments_.emplace_back(std::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)));
  } else if (PyArray_IsScalar(object, Generic)) {
    arguments_.emplace_back(convert_scalar(object, name));
  } else if (PyObject* array = get_donated_array(object)) {
    arguments_.emplace_back(Argument::donate(make_view(array, name)));
  } else {
    return false;
  }
  return true;
}

bool Operands::read_outputs(const Kernel& kernel, PyObject* out) {
  const Objects outputs =
      PyTuple_Check(out) ? Objects(PySequence_Fast_ITEMS(out), PyTuple_GET_SIZE(out)) : Objects(&out, 1);
  if (outputs.size() != kernel.result_count()) {
    throw Error(Error::Kind::value, "'out' needs a tuple with an array for each result: the formula has " +
                                        std::to_string(kernel.result_count()) + ", and 'out' has " +
                                        std::to_string(outputs.size()));
  }
  for (PyObject* output : outputs) {
    if (output != Py_None && !PyArray_CheckExact(output)) return false;
    outputs_.emplace_back(output == Py_None ? View() : make_view(output, {}));
  }
  return true;
}

nb::object make_result(const Call& call, std::size_t index, Objects inputs, void*& address) {
  const View result = call.result(index);
  nb::object array;
  if (result.data != nullptr) {
    nb::object base = find_donated_base(result, inputs);
    array = create_array(result);
    if (PyArray_SetBaseObject(as_array(array.ptr()), base.release().ptr()) < 0) nb::raise_python_error();
  } else if (const std::int64_t size = result.size();
             size >= min_pooled_bytes || size * size_of(result.dtype) >= min_pooled_bytes) {
    const PooledAllocatorScope allocator(call.allocate(index));
    array = create_array(result);
  } else {
    array = create_array(result);
  }
  address = PyArray_DATA(as_array(array.ptr()));
  return array;
}

nb::object wrap_array(const Array& array) {
  nb::capsule base(new Array(array), [](void* pointer) noexcept { delete static_cast<Array*>(pointer); });
  nb::object wrapped = create_array(array);
  if (PyArray_SetBaseObject(as_array(wrapped.ptr()), base.release().ptr()) < 0) nb::raise_python_error();
  return wrapped;
}

nb::object convert_0d_to_scalar(nb::object array) {
  if (PyArray_NDIM(as_array(array.ptr())) > 0) return array;
  nb::object scalar = nb::steal(PyArray_Return(as_array(array.release().ptr())));
  if (!scalar.is_valid()) nb::raise_python_error();
  return scalar;
}

}  // namespace fw::python
