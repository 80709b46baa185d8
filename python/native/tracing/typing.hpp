#pragma once

#include <memory>

#include "python/native/tracing/callees.hpp"

namespace fw::python {

/// What NumPy returns for an operation.
enum class ResultKind : std::uint8_t { refused, array, scalar, view, operand, none };

/// The type of an operation, and its line in a formula. `fusewise._operations` derives it.
struct OperationType {
  ResultKind kind = ResultKind::refused;
  nb::object text;  ///< The statement, or the reason for a refusal.
  nb::object dtype;
  std::vector<npy_intp> shape;    ///< Unused for an elementwise operation.
  std::vector<npy_intp> strides;  ///< Likewise.
  int cost = 0;                   ///< Of computing it again, where a simple operator is 1.
  bool is_zero = false;
  bool can_fail = false;
  bool is_c_ordered = false;  ///< An elementwise result does not follow its operands' memory order.
};

/// The operands of a call, which are its arrays and the numbers that become inputs, and its cache key.
class OperationSignature {
 public:
  static constexpr std::size_t max_operands = 64;

  /// Returns false if an argument has no form in a formula.
  bool assign(const Callee& callee, CallArguments arguments);

  [[nodiscard]] Objects get_operands() const { return {operands_.data(), operand_count_}; }
  [[nodiscard]] bool is_elementwise() const { return is_elementwise_; }

  /// Returns the cached type, or derives it.
  [[nodiscard]] std::shared_ptr<const OperationType> find_type(const Callee& callee,
                                                               CallArguments arguments) const;

 private:
  static constexpr std::size_t max_key_size = 256;

  bool append_value(PyObject* value, bool is_literal, int depth);
  bool append_array(PyObject* array);
  bool append_integer(PyObject* integer, bool is_literal);
  bool append_operand(PyObject* operand);
  bool append_words(std::initializer_list<std::uint64_t> words);

  std::array<PyObject*, max_operands> operands_;
  std::size_t operand_count_ = 0;
  std::array<std::uint64_t, max_key_size> key_;
  std::size_t key_size_ = 0;
  std::uint32_t literal_arguments_ = 0;
  bool is_elementwise_ = false;
  bool has_exact_integers_ = false;
  bool has_exact_floats_ = false;
};

}  // namespace fw::python
