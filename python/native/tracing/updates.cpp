// Records writes to arrays. A write to a pending array is deferred. A write to any other array ends the
// trace, as an output of its kernel, so no pending operation ever has to account for an alias of an input.

#include <algorithm>
#include <array>

#include "python/native/tracing/recording.hpp"

namespace fw::python {
namespace {

/// An update that fuses with nothing gains only from threads, which smaller arrays do not use.
constexpr npy_intp min_unfused_update_factor = 32;

Trace::Slot& get_root(Trace& trace, PyObject* array) {
  Trace::Slot& slot = trace[trace.find_slot(array)];
  return slot.root != Trace::no_slot ? trace[slot.root] : slot;
}

/// Flushes if a statement that stores to `target` could mean something else in the formula than in NumPy:
/// whether a reshape is a view depends on the layout, and a selection must keep the mask that it was taken
/// with.
void prepare_deferred_store(Session& session, PyObject* target, bool is_statement) {
  if (!is_pending(target)) return;
  const Trace::Slot& root = get_root(session.trace, target);
  const bool may_change_mask = (is_statement || root.has_views) && session.trace.has_selections &&
                               PyArray_TYPE(as_ndarray(target)) == NPY_BOOL;
  if (root.has_reshaped_views || may_change_mask) session.flush();
}

bool is_worth_updating(const Session& session, PyObject* target, Objects operands) {
  const npy_intp min_size = session.settings.min_shaped_size;
  return is_pending(target) || std::ranges::any_of(operands, is_pending) || min_size <= 1 ||
         count_elements(get_shape(target)) >= min_size * min_unfused_update_factor;
}

bool has_same_type(PyObject* first, PyObject* second) {
  // The type number of a date omits its unit.
  return PyArray_TYPE(as_ndarray(first)) == PyArray_TYPE(as_ndarray(second)) &&
         (!PyArray_ISDATETIME(as_ndarray(first)) ||
          PyArray_EquivArrTypes(as_ndarray(first), as_ndarray(second)) != 0) &&
         std::ranges::equal(get_shape(first), get_shape(second));
}

/// Makes `value`, which is the last step and has the type of `target`, the content of `target`.
Recording commit_update(Session& session, PyObject* target, nb::object value, Objects operands) {
  Trace& trace = session.trace;
  if (!is_pending(target)) {
    mark_consumed(trace, operands);
    value.reset();
    if (!trace.try_flush_last_step(session.settings, target)) return {{}, "its kernel failed"};
    return {nb::borrow(target)};
  }
  Trace::Slot& old_slot = trace[trace.find_slot(target)];
  Trace::Slot& new_slot = trace[trace.find_slot(value.ptr())];
  if (old_slot.mask != Trace::no_slot) {
    new_slot.selection = std::move(old_slot.selection);
  } else if (old_slot.root == Trace::no_slot && !old_slot.has_views) {
    new_slot.object = std::move(old_slot.object);
  } else {
    static PyObject* text = PyUnicode_InternFromString("{0}[...] = {1}");
    const std::array statement_operands{target, value.ptr()};
    append_step(session, trace, text, statement_operands, {});
    ++trace.shaped_step_count;
  }
  return {nb::borrow(target)};
}

/// Records `target[...] = value`, at the elements where `mask` holds if that is not null.
Recording assign_value(Session& session, PyObject* target, PyObject* value, Objects operands,
                       PyObject* mask = nullptr) {
  static const Callee& cast = find_named_callee("cast_like");
  static const Callee& blend = find_named_callee("blend_masked");
  const std::array values{target, value, mask};
  Recording recording = mask != nullptr ? record_elementwise(session, blend, {values})
                                        : record_elementwise(session, cast, {std::span(values).first(2)});
  if (!recording.result.is_valid()) return recording;
  if (!has_same_type(target, recording.result.ptr()))
    return {{}, "the value does not broadcast to the target"};
  return commit_update(session, target, std::move(recording.result), operands);
}

Recording record_masked_store(Session& session, PyObject* array, PyObject* mask, PyObject* value) {
  Trace& trace = session.trace;
  const int value_mask = find_mask_slot(trace, value);
  const bool is_scalar = !PyArray_Check(value) && !is_exact_sequence(value);
  const int mask_slot = trace.find_slot(mask);
  if (!is_scalar && (value_mask == Trace::no_slot || mask_slot == Trace::no_slot ||
                     !trace.are_equivalent(value_mask, mask_slot)))
    return {{}, "the value was not computed from the same mask"};
  nb::object unselected = nb::borrow(value);
  if (!is_scalar) {
    // The slot holds the value at every element, so it only needs a placeholder of that shape.
    static PyObject* text = PyUnicode_InternFromString("{0}");
    unselected = create_placeholder(PyArray_DESCR(as_ndarray(value)), get_shape(array), {});
    if (!unselected.is_valid()) return {{}, "the result is too large"};
    append_step(session, trace, text, {&value, 1}, unselected);
  }
  const std::array operands{mask, value};
  // The trace keeps the placeholder, which must not count as live.
  PyObject* source = unselected.ptr();
  unselected.reset();
  return assign_value(session, array, source, operands, mask);
}

bool is_basic_index(PyObject* index) {
  const Objects items = PyTuple_CheckExact(index) ? get_sequence_items(index) : Objects(&index, 1);
  return std::ranges::all_of(items, [](PyObject* item) {
    return PyLong_CheckExact(item) || item == Py_None || item == Py_Ellipsis ||
           (PySlice_Check(item) && is_plain(item));
  });
}

bool has_same_elements(PyObject* first, PyObject* second) {
  return PyArray_CheckExact(first) && PyArray_CheckExact(second) && has_same_type(first, second) &&
         PyArray_DESCR(as_ndarray(first)) == PyArray_DESCR(as_ndarray(second)) &&
         PyArray_DATA(as_ndarray(first)) == PyArray_DATA(as_ndarray(second)) &&
         std::ranges::equal(get_strides(first), get_strides(second));
}

/// `y[1:] += v` ends with a store of the updated view to itself.
bool is_same_view(Trace& trace, PyObject* array, PyObject* index, PyObject* value) {
  if (!is_pending(value) || trace.is_selection(value) || &get_root(trace, value) != &get_root(trace, array))
    return false;
  const nb::object view = nb::steal(PyObject_GetItem(array, index));
  if (!view.is_valid()) PyErr_Clear();
  return view.is_valid() && has_same_elements(view.ptr(), value);
}

/// A store to one row of a large array of zeros leaves the other pages untouched in NumPy, which a kernel
/// would fill. Such an array gets its memory from NumPy, and becomes an input.
void allocate_sparse_zeros(Trace& trace, PyObject* array, PyObject* index) {
  constexpr npy_intp min_element_count = 1 << 18;
  constexpr npy_intp min_row_count = 8;
  const std::span shape = get_shape(array);
  PyObject* row =
      PyTuple_CheckExact(index) && PyTuple_GET_SIZE(index) > 0 ? PyTuple_GET_ITEM(index, 0) : index;
  if (!is_pending(array) || trace.has_stores || !PyLong_CheckExact(row) || shape.size() < 2 ||
      shape.front() < min_row_count || count_elements(shape) < min_element_count ||
      !PyArray_IS_C_CONTIGUOUS(as_ndarray(array)))
    return;
  const int slot = trace.find_slot(array);
  if (!trace[slot].is_zero || trace[slot].has_views) return;
  PyArray_Descr* dtype = PyArray_DESCR(as_ndarray(array));
  Py_INCREF(dtype);
  move_data(steal_or_throw(PyArray_Zeros(static_cast<int>(shape.size()), shape.data(), dtype, 0)), array);
  trace.convert_to_input(slot);
}

Recording record_pending_store(Session& session, const Callee& callee, PyObject* array, PyObject* index,
                               PyObject* value) {
  if (is_same_view(session.trace, array, index, value)) return {nb::none()};
  const std::array values{array, index, value};
  OperationSignature signature;
  if (!signature.assign(callee, {values}))
    return {{}, "an argument has a type or a dtype that is not compiled"};
  auto type = signature.find_type(callee, {values});
  if (type->kind != ResultKind::none) return {{}, PyUnicode_AsUTF8(type->text.ptr()), std::move(type)};
  if (type->can_fail) return {{}, "it can fail, and updates an array"};
  append_step(session, session.trace, type->text, signature.get_operands(), {});
  ++session.trace.shaped_step_count;
  return {nb::none()};
}

}  // namespace

Recording record_update(Session& session, const Callee& callee, CallArguments arguments, PyObject* target,
                        PyObject* mask) {
  if (mask != nullptr && !is_full_mask(session.trace, target, mask))
    return {{}, "`where` is not a full mask"};
  if (!PyArray_ISWRITEABLE(as_ndarray(target)) || get_shape(target).empty()) return {};
  Trace& trace = session.trace;
  if (trace.has_selections) {
    const bool is_target_selected = trace.is_selection(target);
    const auto differs = [&](PyObject* value) {
      return PyArray_CheckExact(value) && trace.is_selection(value) != is_target_selected;
    };
    if (std::ranges::any_of(arguments.values, differs) ||
        (is_target_selected && arguments.values.front() != target))
      session.flush();
  }
  prepare_deferred_store(session, target, false);
  if (!is_worth_updating(session, target, arguments.values)) return {{}, "the arrays are too small to gain"};
  Recording recording = record_elementwise(session, callee, arguments);
  PyObject* value = recording.result.ptr();
  if (value == nullptr) return recording;
  if (!is_pending(value) || trace.is_selection(value) != trace.is_selection(target))
    return {{}, "its operands were computed"};
  if (mask == nullptr && has_same_type(target, value) && PyArray_ISNOTSWAPPED(as_ndarray(target)))
    return commit_update(session, target, std::move(recording.result), arguments.values);
  if (PyArray_CanCastTypeTo(PyArray_DESCR(as_ndarray(value)), PyArray_DESCR(as_ndarray(target)),
                            NPY_SAME_KIND_CASTING) == 0)
    return {{}, "the result cannot be cast to the target"};
  return assign_value(session, target, value, arguments.values, mask);
}

Recording record_store(Session& session, const Callee& callee, PyObject* array, PyObject* index,
                       PyObject* value) {
  Trace& trace = session.trace;
  if (!PyArray_ISWRITEABLE(as_ndarray(array)) || !session.settings.compiler.is_valid()) return {};
  if (const nb::object column = take_masked_column(session, array, index); column.is_valid())
    return record_store(session, callee, column.ptr(), PyTuple_GET_ITEM(index, 0), value);
  if (is_full_mask(trace, array, index)) {
    prepare_deferred_store(session, array, false);
    return record_masked_store(session, array, index, value);
  }
  if (!is_basic_index(index)) return {{}, "its index is not a slice or a full mask"};
  session.prepare_read(index);
  if (trace.is_selection(array) || trace.is_selection(value)) session.flush();
  prepare_deferred_store(session, array, true);
  allocate_sparse_zeros(trace, array, index);
  if (is_pending(array)) {
    if (are_float_errors_trapped()) return {{}, "np.errstate traps floating-point errors"};
    return record_pending_store(session, callee, array, index, value);
  }
  if (!is_pending(value) && session.settings.min_shaped_size > 1) return {{}, "it only copies"};
  const nb::object target = nb::steal(PyObject_GetItem(array, index));
  if (!target.is_valid()) PyErr_Clear();
  if (!target.is_valid() || !PyArray_CheckExact(target.ptr()) || !is_plain(array)) return {};
  if (has_same_elements(target.ptr(), value)) return {nb::none()};

  return assign_value(session, target.ptr(), value, {&value, 1});
}

}  // namespace fw::python
