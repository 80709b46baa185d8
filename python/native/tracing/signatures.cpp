#include "python/native/tracing/signatures.hpp"

#include <bit>

namespace fw::python {
namespace {

/// A hash of this width is a Python integer of one digit.
constexpr int hash_bits = 30;

std::uint64_t get_magnitude(std::int64_t value) {
  return static_cast<std::uint64_t>(std::bit_width(static_cast<std::uint64_t>(value)));
}

std::uint64_t hash_argument(std::uint64_t hash, PyObject* value) {
  hash = combine_hash(hash, to_word(Py_TYPE(value)));
  if (PyArray_CheckExact(value)) {
    hash = combine_hash(hash, static_cast<std::uint64_t>(PyArray_TYPE(as_ndarray(value))));
    for (const npy_intp extent : get_shape(value)) hash = combine_hash(hash, get_magnitude(extent));
  } else if (PyLong_CheckExact(value)) {
    int overflow = 0;
    hash = combine_hash(hash, get_magnitude(PyLong_AsLongAndOverflow(value, &overflow)));
  } else if (PyBool_Check(value)) {
    hash = combine_hash(hash, to_word(value));
  } else if (PyUnicode_CheckExact(value)) {
    hash = combine_hash(hash, static_cast<std::uint64_t>(PyObject_Hash(value)));
  }
  return hash;
}

/// Hashes the first items of each container, and runs no Python code.
class SizeSourceHasher {
 public:
  explicit SizeSourceHasher(std::uint64_t seed) : hash_(seed) {}

  void add_value(PyObject* value) {
    remaining_item_count_ = max_items_per_value;
    add_item(value, 0);
  }
  [[nodiscard]] std::uint64_t get_hash() const { return hash_; }

 private:
  static constexpr int max_items_per_value = 48;
  static constexpr int max_depth = 4;

  void add_item(PyObject* item, int depth) {
    if (item == nullptr || depth > max_depth || --remaining_item_count_ < 0) return;
    hash_ = hash_argument(hash_, item);
    if (PyArray_CheckExact(item)) {
      hash_ = hash_extents(hash_, {&item, 1});
    } else if (PyFloat_Check(item)) {
      constexpr int mantissa_bits = 52;
      hash_ = combine_hash(hash_,
                           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(item)) << 1 >> (mantissa_bits + 2));
    } else if (PyTuple_Check(item) || PyList_Check(item)) {
      hash_ = combine_hash(hash_, get_magnitude(PySequence_Fast_GET_SIZE(item)));
      for (PyObject* element : get_sequence_items(item)) {
        if (remaining_item_count_ <= 0) break;
        add_item(element, depth + 1);
      }
    } else if (PyDict_Check(item)) {
      PyObject* value = nullptr;
      for (Py_ssize_t position = 0;
           remaining_item_count_ > 0 && PyDict_Next(item, &position, nullptr, &value) != 0;)
        add_item(value, depth + 1);
    } else if (PyCell_Check(item)) {
      add_item(PyCell_GET(item), depth);
    } else if (Py_TYPE(item)->tp_dictoffset != 0 && PyType_HasFeature(Py_TYPE(item), Py_TPFLAGS_HEAPTYPE) &&
               !PyType_Check(item)) {
      add_item(steal_or_throw(PyObject_GenericGetDict(item, nullptr)).ptr(), depth);
    }
  }

  std::uint64_t hash_;
  int remaining_item_count_ = 0;
};

}  // namespace

std::uint64_t hash_signature(CallArguments arguments) {
  std::uint64_t hash = arguments.values.size();
  for (PyObject* value : arguments.values) hash = hash_argument(hash, value);
  if (arguments.keywords != nullptr)
    hash = combine_hash(hash, static_cast<std::uint64_t>(PyObject_Hash(arguments.keywords)));
  return hash >> (64 - hash_bits);
}

std::uint64_t hash_types(std::uint64_t seed, Objects values) {
  for (PyObject* value : values) {
    seed = combine_hash(seed, to_word(Py_TYPE(value)));
    if (PyArray_Check(value))
      seed = combine_hash(
          seed, static_cast<std::uint64_t>(PyArray_TYPE(as_ndarray(value))) << 8 | get_shape(value).size());
  }
  return seed >> (64 - hash_bits);
}

std::uint64_t hash_extents(std::uint64_t seed, Objects values) {
  for (PyObject* value : values) {
    if (PyArray_CheckExact(value)) {
      for (const npy_intp extent : get_shape(value))
        seed = combine_hash(seed, static_cast<std::uint64_t>(extent));
    } else if (PyLong_CheckExact(value) || PyArray_IsScalar(value, Int64) || PyArray_IsScalar(value, Int32)) {
      seed = combine_hash(seed, static_cast<std::uint64_t>(PyObject_Hash(value)));
    }
  }
  return seed;
}

std::uint64_t hash_size_sources(std::uint64_t signature, CallArguments arguments, PyObject* variables) {
  SizeSourceHasher hasher(signature);
  for (PyObject* value : arguments.values) hasher.add_value(value);
  for (PyObject* variable : get_sequence_items(variables))
    hasher.add_value(PyDict_GetItem(PyTuple_GET_ITEM(variable, 0), PyTuple_GET_ITEM(variable, 1)));
  return hasher.get_hash() >> (64 - hash_bits);
}

}  // namespace fw::python
