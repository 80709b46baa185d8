#include "python/native/tracing/trace.hpp"

#include <algorithm>
#include <functional>

namespace fw::python {
namespace {

struct ByteRange {
  const char* begin;
  const char* end;
};

ByteRange get_byte_range(PyObject* array) {
  const char* data = PyArray_BYTES(as_ndarray(array));
  ByteRange range{data, data + PyArray_ITEMSIZE(as_ndarray(array))};
  for (std::size_t axis = 0; axis < get_shape(array).size(); ++axis) {
    const npy_intp offset = std::max<npy_intp>(get_shape(array)[axis] - 1, 0) * get_strides(array)[axis];
    (offset < 0 ? range.begin : range.end) += offset;
  }
  return range;
}

/// Memory from elsewhere, such as a mapped file, can have a second address.
bool is_allocated_by_numpy(PyObject* array) {
  while (array != nullptr && PyArray_Check(array)) {
    if (PyArray_CHKFLAGS(as_ndarray(array), NPY_ARRAY_OWNDATA)) return true;
    array = PyArray_BASE(as_ndarray(array));
  }
  return false;
}

}  // namespace

int Trace::find_slot(PyObject* array) const {
  for (std::size_t index = slots_.size(); index-- > 0;) {
    if (slots_[index].object.ptr() == array || slots_[index].selection.ptr() == array)
      return static_cast<int>(index);
  }
  return no_slot;
}

int Trace::find_or_add_slot(PyObject* operand) {
  // Equal numbers get separate slots, so that the formula does not depend on their values.
  if (PyArray_CheckExact(operand)) {
    if (const int slot = find_slot(operand); slot != no_slot) return slot;
    if (is_pending(operand)) throw Error(Error::Kind::internal, "a pending array is not in the trace");
    ++array_input_count_;
  }
  slots_.emplace_back().object = nb::borrow(operand);
  return static_cast<int>(slots_.size()) - 1;
}

int Trace::append_step(nb::handle text, Objects operands, nb::object result) {
  const std::size_t first_operand = operands_.size();
  for (PyObject* operand : operands) operands_.push_back(find_or_add_slot(operand));
  has_stores = has_stores || !result.is_valid();
  Slot& slot = slots_.emplace_back();
  slot.is_store = !result.is_valid();
  slot.object = std::move(result);
  slot.text = nb::borrow(text);
  slot.first_operand = first_operand;
  slot.operand_count = operands.size();
  ++step_count_;
  return static_cast<int>(slots_.size()) - 1;
}

void Trace::convert_to_input(int slot) {
  (*this)[slot].text.reset();
  (*this)[slot].operand_count = 0;
  --step_count_;
  ++array_input_count_;
}

bool Trace::is_selection(PyObject* array) const {
  if (!has_selections || !is_pending(array)) return false;
  const int slot = find_slot(array);
  return slot != no_slot && slots_[static_cast<std::size_t>(slot)].selection.ptr() == array;
}

bool Trace::are_equivalent(int first, int second) const {
  constexpr int max_comparisons = 64;
  int comparison_count = 0;
  const auto compare = [&](this const auto& self, int left_index, int right_index) -> bool {
    if (left_index == right_index) return true;
    ++comparison_count;
    if (has_stores || comparison_count > max_comparisons) return false;
    const Slot& left = slots_[static_cast<std::size_t>(left_index)];
    const Slot& right = slots_[static_cast<std::size_t>(right_index)];
    if (!left.text.is(right.text)) return false;
    if (!left.text.is_valid()) return left.object.is(right.object);
    for (std::size_t index = 0; index < left.operand_count; ++index) {
      if (!self(operands_[left.first_operand + index], operands_[right.first_operand + index])) return false;
    }
    return true;
  };
  return compare(first, second);
}

bool Trace::should_stay_pending() const {
  constexpr int max_repeated_cost = 6;
  if (is_loop_iteration || step_count_ < 2) return false;
  constexpr unsigned needed_now = 1;
  constexpr unsigned needed_later = 2;
  std::vector<unsigned> needs(slots_.size());
  needs.back() = needed_now;
  int repeated_cost = 0;
  bool has_live_values = false;
  for (std::size_t index = slots_.size(); index-- > 0;) {
    const Slot& slot = slots_[index];
    if (!slot.text.is_valid()) continue;
    const nb::handle held = slot.mask != no_slot ? slot.selection : slot.object;
    if (slot.is_store) needs[index] = needed_now | needed_later;
    if (index + 1 < slots_.size() && held.is_valid() && !slot.is_consumed && Py_REFCNT(held.ptr()) > 1) {
      needs[index] |= needed_later;
      has_live_values = true;
    }
    if (needs[index] == (needed_now | needed_later)) repeated_cost += slot.cost;
    for (std::size_t position = 0; position < slot.operand_count; ++position)
      needs[static_cast<std::size_t>(operands_[slot.first_operand + position])] |= needs[index];
  }
  return has_live_values && repeated_cost <= max_repeated_cost;
}

bool Trace::may_overlap_inputs(PyObject* array) const {
  if (array_input_count_ == 0) return false;
  if (!is_allocated_by_numpy(array)) return true;
  const ByteRange written = get_byte_range(array);
  return std::ranges::any_of(slots_, [&](const Slot& slot) {
    if (slot.text.is_valid() || !PyArray_CheckExact(slot.object.ptr())) return false;
    const ByteRange read = get_byte_range(slot.object.ptr());
    return std::less()(read.begin, written.end) && std::less()(written.begin, read.end);
  });
}

}  // namespace fw::python
