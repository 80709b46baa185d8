#include "python/native/tracing/typing.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "python/native/numpy_dtypes.hpp"
#include "python/native/tracing/placeholders.hpp"

namespace fw::python {
namespace {

constexpr std::size_t max_cached_types = 4096;
constexpr std::size_t max_deferred_rank = 8;

enum class Tag : std::uint8_t {
  array,
  integer,
  real,
  complex,
  scalar,
  constant,
  string,
  dtype,
  tuple,
  list,
  slice
};

constexpr std::uint64_t to_word(Tag tag) { return static_cast<std::uint64_t>(tag); }

/// Returns a key for bfloat16 or a temporal dtype, whose type number omits its unit, or else `nullopt`. Only
/// their elementwise operations are deferred: NumPy's reductions of them round or overflow at every step.
std::optional<std::uint64_t> find_elementwise_dtype_key(PyArray_Descr* descriptor) {
  const std::optional<DType> dtype = find_dtype(descriptor);
  if (!dtype || (*dtype != DType::bfloat16 && !is_temporal(*dtype)) ||
      !PyArray_ISNBO(descriptor->byteorder) || PyDataType_METADATA(descriptor) != nullptr)
    return std::nullopt;
  return NPY_NTYPES_LEGACY + static_cast<std::uint64_t>(*dtype);
}

bool is_supported_dtype(PyArray_Descr* dtype) {
  const int type = dtype->type_num;
  return (type <= NPY_DOUBLE || type == NPY_HALF || type == NPY_CFLOAT || type == NPY_CDOUBLE) &&
         PyArray_ISNBO(dtype->byteorder) && PyDataType_METADATA(dtype) == nullptr;
}

/// Whether a reference to `array` keeps its memory alive. An array over a bare pointer, as from `ctypes`, may
/// lose it to a finaliser while an operation is pending.
bool retains_memory(PyObject* array) {
  PyObject* owner = array;
  while (owner != nullptr && PyArray_Check(owner)) {
    if (PyArray_CHKFLAGS(as_ndarray(owner), NPY_ARRAY_OWNDATA) || is_pending(owner)) return true;
    owner = PyArray_BASE(as_ndarray(owner));
  }
  if (owner != nullptr && PyMemoryView_Check(owner)) owner = PyMemoryView_GET_BASE(owner);
  return owner != nullptr && std::string_view(Py_TYPE(Py_TYPE(owner))->tp_name) != "_ctypes.PyCArrayType";
}

/// The exponents for which a literal gives better code. There are few, so they bound the compilations.
bool is_special_exponent(PyObject* value) {
  if (!PyFloat_CheckExact(value) && !PyLong_CheckExact(value)) return false;
  int overflow = 0;
  const double exponent = PyFloat_CheckExact(value)
                              ? PyFloat_AS_DOUBLE(value)
                              : static_cast<double>(PyLong_AsLongAndOverflow(value, &overflow));
  return overflow == 0 && std::abs(exponent) <= 8 && 2 * exponent == std::floor(2 * exponent);
}

}  // namespace

bool OperationSignature::assign(const Callee& callee, CallArguments arguments) {
  const Objects values = arguments.values;
  if (values.size() > 32) return false;
  operand_count_ = key_size_ = 0;
  is_elementwise_ = callee.form == Form::elementwise && std::ranges::none_of(values, is_exact_sequence);
  has_exact_integers_ = !is_elementwise_ && callee.form != Form::set_item;
  has_exact_floats_ = callee.form == Form::creation;
  literal_arguments_ = callee.literal_arguments;
  if (callee.has_variable_exponent && (values.size() < 2 || !is_special_exponent(values[1])))
    literal_arguments_ = 0;
  append_words({python::to_word(&callee), literal_arguments_, arguments.get_positional_count()});
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (!append_value(values[index], (literal_arguments_ >> index & 1) != 0, 0)) return false;
  }
  return arguments.keywords == nullptr || append_value(arguments.keywords, true, 0);
}

bool OperationSignature::append_words(std::initializer_list<std::uint64_t> words) {
  if (key_size_ + words.size() > max_key_size) return false;
  for (const std::uint64_t word : words) key_[key_size_++] = word;
  return true;
}

bool OperationSignature::append_operand(PyObject* operand) {
  if (operand_count_ == max_operands) return false;
  operands_[operand_count_++] = operand;
  return true;
}

bool OperationSignature::append_array(PyObject* array) {
  PyArray_Descr* dtype = PyArray_DESCR(as_ndarray(array));
  const std::span shape = get_shape(array);
  std::optional<std::uint64_t> dtype_key = dtype->type_num;
  if (!is_supported_dtype(dtype))
    dtype_key = is_elementwise_ ? find_elementwise_dtype_key(dtype) : std::nullopt;
  if (!dtype_key || shape.size() > max_deferred_rank || count_elements(shape) == 0) return false;
  if (!retains_memory(array)) return false;
  const std::uint64_t is_contiguous = PyArray_IS_C_CONTIGUOUS(as_ndarray(array)) ? 1 : 0;
  if (!append_words({to_word(Tag::array) | *dtype_key << 8 | shape.size() << 16 | is_contiguous << 24}))
    return false;
  for (std::size_t axis = 0; !is_elementwise_ && axis < shape.size(); ++axis) {
    if (!append_words(
            {static_cast<std::uint64_t>(shape[axis]), static_cast<std::uint64_t>(get_strides(array)[axis])}))
      return false;
  }
  return append_operand(array);
}

/// Whether an integer overflows a dtype depends only on its sign and its width.
bool OperationSignature::append_integer(PyObject* integer, bool is_literal) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  const int width = std::bit_width(static_cast<std::uint64_t>(value < 0 ? ~value : value));
  const int range = width / 8 * 2 + (width % 8 != 0 ? 1 : 0);
  const long long word = is_literal || has_exact_integers_ ? value
                         : value < 0                       ? ~std::max(range, 1)
                                                           : std::max(range, 1);
  return overflow == 0 && append_words({to_word(Tag::integer), static_cast<std::uint64_t>(word)}) &&
         (is_literal || append_operand(integer));
}

bool OperationSignature::append_value(PyObject* value, bool is_literal, int depth) {
  constexpr int max_depth = 3;
  if (PyArray_CheckExact(value)) return append_array(value);
  if (PyFloat_CheckExact(value)) {
    const double number = is_literal || has_exact_floats_ ? PyFloat_AS_DOUBLE(value) : 0;
    return append_words({to_word(Tag::real), std::bit_cast<std::uint64_t>(number)}) &&
           (is_literal || append_operand(value));
  }
  if (PyLong_CheckExact(value)) return append_integer(value, is_literal);
  if (PyComplex_CheckExact(value)) {
    // A real part of zero is a literal of the text, so that `exp(1j * x)` needs no exponential.
    const double real = PyComplex_RealAsDouble(value);
    return !is_literal &&
           append_words({to_word(Tag::complex), std::bit_cast<std::uint64_t>(real == 0 ? real : 1)}) &&
           append_operand(value);
  }
  if (value == Py_None || value == Py_Ellipsis || PyBool_Check(value) ||
      (PyType_Check(value) &&
       !PyType_HasFeature(reinterpret_cast<PyTypeObject*>(value), Py_TPFLAGS_HEAPTYPE)))
    return append_words({to_word(Tag::constant), python::to_word(value)});
  if (PyUnicode_CheckExact(value))
    return append_words({to_word(Tag::string), static_cast<std::uint64_t>(PyObject_Hash(value))});
  if (PyArray_DescrCheck(value)) {
    auto* dtype = reinterpret_cast<PyArray_Descr*>(value);
    return is_supported_dtype(dtype) &&
           append_words({to_word(Tag::dtype), static_cast<std::uint64_t>(dtype->type_num)});
  }
  const auto append_item = [&](PyObject* item) {
    return depth < max_depth && append_value(item, is_literal, depth + 1);
  };
  if (is_exact_sequence(value)) {
    const Objects items = get_sequence_items(value);
    return append_words({to_word(PyList_Check(value) ? Tag::list : Tag::tuple), items.size()}) &&
           std::ranges::all_of(items, append_item);
  }
  if (PySlice_Check(value)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(value);
    return append_words({to_word(Tag::slice)}) && append_item(slice->start) && append_item(slice->stop) &&
           append_item(slice->step);
  }
  if (PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE) || !PyArray_IsScalar(value, Generic))
    return false;
  PyArray_Descr* dtype = PyArray_DescrFromScalar(value);
  const nb::object owner = steal_or_throw(reinterpret_cast<PyObject*>(dtype));
  if (!is_supported_dtype(dtype)) {
    const std::optional<std::uint64_t> dtype_key = find_elementwise_dtype_key(dtype);
    return dtype_key && is_elementwise_ && !is_literal && append_words({to_word(Tag::scalar), *dtype_key}) &&
           append_operand(value);
  }
  if (PyTypeNum_ISCOMPLEX(dtype->type_num))
    return !is_literal && append_words({to_word(Tag::scalar), static_cast<std::uint64_t>(dtype->type_num)}) &&
           append_operand(value);
  const bool is_float = PyTypeNum_ISFLOAT(dtype->type_num);
  std::uint64_t bits = 0;
  if (is_literal || (is_float ? has_exact_floats_ : !is_elementwise_)) PyArray_ScalarAsCtype(value, &bits);
  return append_words({to_word(Tag::scalar), static_cast<std::uint64_t>(dtype->type_num), bits}) &&
         (is_literal || append_operand(value));
}

std::shared_ptr<const OperationType> OperationSignature::find_type(const Callee& callee,
                                                                   CallArguments arguments) const {
  static auto& cache =
      *new std::unordered_map<CacheKey, std::shared_ptr<const OperationType>, CacheKeyHash, CacheKeyEqual>;
  const std::span<const std::uint64_t> key(key_.data(), key_size_);
  if (const auto found = cache.find(key); found != cache.end()) return found->second;
  const nb::object derived = get_tracing_attribute("derive_operation_type")(
      callee.function, *to_args_and_kwargs(arguments), literal_arguments_, is_elementwise_);
  auto type = std::make_shared<const OperationType>(
      nb::cast<ResultKind>(derived.attr("kind")), derived.attr("text"), derived.attr("dtype"),
      nb::cast<std::vector<npy_intp>>(derived.attr("shape")),
      nb::cast<std::vector<npy_intp>>(derived.attr("strides")), nb::cast<int>(derived.attr("cost")),
      nb::cast<bool>(derived.attr("is_zero")), nb::cast<bool>(derived.attr("can_fail")),
      nb::cast<bool>(derived.attr("is_c_ordered")));
  if (cache.size() >= max_cached_types) cache.clear();
  cache.emplace(CacheKey(key.begin(), key.end()), type);
  return type;
}

}  // namespace fw::python
