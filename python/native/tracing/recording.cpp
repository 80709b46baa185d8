// Decides whether an array operation is deferred, and appends it to the trace.

#include "python/native/tracing/recording.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "python/native/tracing/guard.hpp"

namespace fw::python {
namespace {

constexpr std::size_t max_trace_steps = 400;
/// The trace keeps its inputs alive, so this bounds the extra memory.
constexpr std::size_t max_array_inputs = 48;
constexpr std::size_t max_layout_rank = 8;

constexpr const char* too_small = "the arrays are too small to gain";
constexpr const char* too_many_shapes = "the call has too many different shapes to plan each";

struct BoundReceiver {
  PyObject* array = nullptr;
  bool is_method_temporary = false;
};

thread_local BoundReceiver bound_receiver;

struct ArgumentSummary {
  npy_intp max_size = 0;
  bool has_pending = false;
  bool has_matrix = false;
};

void summarize(Objects values, ArgumentSummary& summary, bool is_nested = false) {
  for (PyObject* value : values) {
    if (PyArray_CheckExact(value)) {
      summary.max_size = std::max(summary.max_size, count_elements(get_shape(value)));
      summary.has_matrix = summary.has_matrix || get_shape(value).size() > 1;
      summary.has_pending = summary.has_pending || is_pending(value);
    } else if (!is_nested && is_exact_sequence(value) &&
               get_sequence_items(value).size() <= OperationSignature::max_operands) {
      summarize(get_sequence_items(value), summary, true);
    }
  }
}

/// A kernel gains only if it fuses with the largest operand, or if an axis is too short for BLAS.
bool is_faster_in_blas(Objects values, npy_intp max_size) {
  constexpr npy_intp max_short_extent = 4;
  return std::ranges::none_of(values, [&](PyObject* value) {
    if (!PyArray_CheckExact(value) || count_elements(get_shape(value)) < max_size) return false;
    return is_pending(value) ||
           (get_shape(value).size() > 1 && std::ranges::min(get_shape(value)) <= max_short_extent);
  });
}

/// The largest integer argument, or product of a tuple of them, which is the size in all usual calls.
npy_intp estimate_created_size(Objects values) {
  const auto read_extent = [](PyObject* value) {
    int overflow = 0;
    return PyLong_CheckExact(value) ? static_cast<double>(PyLong_AsLongAndOverflow(value, &overflow)) : 0.0;
  };
  // A huge array of zeros may be used sparsely, and NumPy then touches only those pages.
  constexpr double max_created_size = 1 << 27;
  double max_size = 0;
  for (PyObject* value : values) {
    double size = is_exact_sequence(value) ? 1 : read_extent(value);
    if (is_exact_sequence(value)) {
      for (PyObject* item : get_sequence_items(value)) size *= read_extent(item);
    }
    max_size = std::max(max_size, size);
  }
  return max_size < max_created_size ? static_cast<npy_intp>(max_size) : 0;
}

npy_intp estimate_outer_size(Objects values) {
  npy_intp size = 1;
  for (PyObject* value : values) {
    if (PyArray_CheckExact(value) && __builtin_mul_overflow(size, count_elements(get_shape(value)), &size))
      return 0;
  }
  return size;
}

/// NumPy starts an inner loop for each row, unless its operands are contiguous and have one shape. Returns
/// the element count that takes as long in one such loop.
npy_intp estimate_shaped_work(std::span<const npy_intp> shape) {
  constexpr npy_intp elements_per_row = 16;
  const npy_intp row_count = shape.size() > 1 ? count_elements(shape.first(shape.size() - 1)) : 0;
  return count_elements(shape) + (shape.back() > 1 ? elements_per_row * row_count : 0);
}

/// The shape and strides of an elementwise result.
class BroadcastLayout {
 public:
  /// Returns false if the shapes do not broadcast.
  bool assign_shape(Objects operands) {
    for (PyObject* operand : operands) {
      if (PyArray_CheckExact(operand)) rank_ = std::max(rank_, get_shape(operand).size());
    }
    shape_.fill(1);
    for (PyObject* operand : operands) {
      if (!PyArray_CheckExact(operand)) continue;
      std::size_t axis = rank_ - get_shape(operand).size();
      for (const npy_intp extent : python::get_shape(operand)) {
        if (extent != 1 && shape_[axis] != 1 && shape_[axis] != extent) return false;
        shape_[axis] = std::max(shape_[axis], extent);
        ++axis;
      }
    }
    return true;
  }

  /// Whether one plan serves every size of these operands.
  [[nodiscard]] bool is_flat(Objects operands) const {
    return std::ranges::all_of(operands, [&](PyObject* operand) {
      return !PyArray_CheckExact(operand) || get_shape(operand).empty() ||
             (PyArray_IS_C_CONTIGUOUS(as_ndarray(operand)) &&
              std::ranges::equal(get_shape(operand), get_result_shape()));
    });
  }

  /// NumPy keeps a memory order that all operands share. Returns false if they have none.
  bool assign_strides(Objects operands, npy_intp item_size) {
    Order order{};
    std::ranges::iota(order, 0);
    if (rank_ < 2 || is_order_shared(operands, order)) return true;
    for (PyObject* operand : operands) {
      if (!PyArray_CheckExact(operand) || !std::ranges::equal(get_shape(operand), get_result_shape()))
        continue;
      const auto get_distance = [&](std::size_t axis) { return std::abs(get_strides(operand)[axis]); };
      if (std::ranges::contains(get_strides(operand), 0)) continue;
      std::ranges::stable_sort(std::span(order).first(rank_), std::greater(), get_distance);
      if (!is_order_shared(operands, order)) return false;
      for (std::size_t position = rank_; position-- > 0; item_size *= shape_[order[position]])
        strides_[order[position]] = item_size;
      has_strides_ = true;
      return true;
    }
    return false;
  }

  [[nodiscard]] std::span<const npy_intp> get_result_shape() const { return {shape_.data(), rank_}; }
  /// Empty for C order.
  [[nodiscard]] std::span<const npy_intp> get_result_strides() const {
    return {strides_.data(), has_strides_ ? rank_ : 0};
  }

 private:
  using Order = std::array<std::size_t, max_layout_rank>;

  [[nodiscard]] bool is_order_shared(Objects operands, const Order& order) const {
    return std::ranges::all_of(operands, [&](PyObject* operand) {
      if (!PyArray_CheckExact(operand)) return true;
      const std::size_t missing_count = rank_ - get_shape(operand).size();
      npy_intp previous = NPY_MAX_INTP;
      for (const std::size_t axis : std::span(order).first(rank_)) {
        if (axis < missing_count || get_shape(operand)[axis - missing_count] == 1) continue;
        const npy_intp distance = std::abs(get_strides(operand)[axis - missing_count]);
        if (distance > previous) return false;
        if (distance != 0) previous = distance;
      }
      return true;
    });
  }

  std::size_t rank_ = 0;
  std::array<npy_intp, max_layout_rank> shape_{};
  std::array<npy_intp, max_layout_rank> strides_{};
  bool has_strides_ = false;
};

/// Each new shape needs a plan, so a call that keeps meeting new ones leaves all but large arrays to NumPy.
bool has_too_many_shapes(TraceSettings& settings, npy_intp size) {
  constexpr std::size_t max_shape_count = 24;
  constexpr npy_intp min_size_to_repay_plan = 1 << 19;
  if (size >= min_size_to_repay_plan || (settings.observer.is_valid() && settings.min_shaped_size <= 1))
    return false;
  if (settings.shaped_sizes.size() < max_shape_count && !std::ranges::contains(settings.shaped_sizes, size))
    settings.shaped_sizes.push_back(size);
  return settings.shaped_sizes.size() >= max_shape_count;
}

PyArray_Descr* get_dtype(const OperationType& type) {
  return reinterpret_cast<PyArray_Descr*>(type.dtype.ptr());
}

Recording refuse(std::shared_ptr<const OperationType> type) {
  return {{}, PyUnicode_AsUTF8(type->text.ptr()), std::move(type)};
}

/// The length is provisional: the hooks flush before a program can read it.
nb::object create_selection(PyArray_Descr* dtype) {
  const npy_intp length = 2;
  return create_placeholder(dtype, {&length, 1}, {});
}

/// Returns the mask that all array operands share. Flushes if only some have one.
int find_shared_mask(Session& session, Objects operands, bool allows_selections) {
  Trace& trace = session.trace;
  if (!trace.has_selections) return Trace::no_slot;
  int shared_mask = Trace::no_slot;
  bool is_shared = allows_selections;
  for (PyObject* operand : operands) {
    if (!PyArray_CheckExact(operand) || get_shape(operand).empty()) continue;
    const int mask = find_mask_slot(trace, operand);
    if (shared_mask == Trace::no_slot) shared_mask = mask;
    is_shared = is_shared && mask != Trace::no_slot && trace.are_equivalent(mask, shared_mask);
  }
  if (is_shared || shared_mask == Trace::no_slot) return shared_mask;
  session.flush();
  return Trace::no_slot;
}

void make_selection(Trace& trace, int slot, int mask, nb::object selection) {
  trace[slot].mask = mask;
  trace[slot].selection = std::move(selection);
  trace.has_selections = true;
}

int append_typed_step(Session& session, Trace& trace, const OperationType& type, Objects operands,
                      nb::object result) {
  const int slot = append_step(session, trace, type.text, operands, std::move(result));
  trace[slot].cost = type.cost;
  trace[slot].is_zero = type.is_zero;
  return slot;
}

/// Runs an operation that cannot be postponed. One that reads nothing pending leaves the trace alone.
Recording run_at_once(Session& session, const OperationType& type, CallArguments arguments, Objects operands,
                      nb::object result) {
  Trace isolated;
  Trace& trace = std::ranges::any_of(operands, is_pending) ? session.trace : isolated;
  append_typed_step(session, trace, type, operands, result);
  mark_consumed(trace, arguments.values);
  const bool is_computed = trace.should_stay_pending() ? trace.try_evaluate_last_step(session.settings)
                                                       : trace.try_flush_last_step(session.settings, nullptr);
  if (!is_computed) return {{}, "its kernel failed"};
  return {type.kind == ResultKind::scalar ? convert_0d_to_scalar(std::move(result)) : std::move(result)};
}

Recording record_view(Session& session, const Callee& callee, CallArguments arguments,
                      const OperationType& type, Objects operands) {
  if (!is_pending(operands.front())) return {};
  nb::object view = steal_or_throw(call_object(callee.function.ptr(), arguments).release().ptr());
  if (view.ptr() == operands.front()) return {std::move(view)};
  Trace& trace = session.trace;
  const int source = trace.find_slot(operands.front());
  const int root = trace[source].root != Trace::no_slot ? trace[source].root : source;
  trace[append_typed_step(session, trace, type, operands, view)].root = root;
  trace[root].has_views = true;
  trace[root].has_reshaped_views = trace[root].has_reshaped_views || callee.form != Form::get_item;
  return {std::move(view)};
}

Recording record_broadcast(Session& session, const Callee& callee, CallArguments arguments,
                           const OperationSignature& signature, bool may_flush) {
  const Objects operands = signature.get_operands();
  const bool has_pending = std::ranges::any_of(operands, is_pending);
  BroadcastLayout layout;
  if (!layout.assign_shape(operands)) {
    if (!session.trace.has_selections) return {{}, "the shapes do not broadcast"};
    session.flush();  // which gives the selections their lengths
    return record_operation(session, callee, arguments);
  }
  const bool is_flat = layout.is_flat(operands);
  if (layout.get_result_shape().empty()) return {};
  const npy_intp size = count_elements(layout.get_result_shape());
  session.note_array_size(size);
  const bool is_small =
      size < session.settings.min_flat_size ||
      (!is_flat && estimate_shaped_work(layout.get_result_shape()) < session.settings.min_shaped_size);
  if (!has_pending && is_small) return {{}, too_small};
  if (!is_flat && has_too_many_shapes(session.settings, size)) return {{}, too_many_shapes};
  auto type = signature.find_type(callee, arguments);
  if (type->kind == ResultKind::operand) return {nb::borrow(operands.front())};
  if (type->kind != ResultKind::array) return refuse(std::move(type));
  if (type->can_fail && !may_flush) return {{}, "it can fail, and updates an array"};
  Trace& trace = session.trace;
  const bool had_selections = trace.has_selections;
  const int mask = find_shared_mask(session, operands, !type->can_fail);
  if (had_selections && !trace.has_selections) return record_operation(session, callee, arguments);
  if (mask != Trace::no_slot) {
    nb::object selection = create_selection(get_dtype(*type));
    make_selection(trace, append_typed_step(session, trace, *type, operands, nb::none()), mask, selection);
    return {std::move(selection)};
  }
  if (!type->is_c_ordered && !layout.assign_strides(operands, PyDataType_ELSIZE(get_dtype(*type))))
    return {{}, "the operands have different memory orders"};
  nb::object result =
      create_placeholder(get_dtype(*type), layout.get_result_shape(), layout.get_result_strides());
  if (!result.is_valid()) return {{}, "the result is too large"};
  if (type->can_fail) return run_at_once(session, *type, arguments, operands, std::move(result));
  append_typed_step(session, trace, *type, operands, result);
  return {std::move(result)};
}

Recording record_call(Session& session, const Callee& callee, CallArguments arguments, bool may_flush) {
  const TraceSettings& settings = session.settings;
  ArgumentSummary summary;
  summarize(arguments.values, summary);
  if (callee.form == Form::creation && summary.max_size == 0)
    summary.max_size = estimate_created_size(arguments.values);
  if (callee.form == Form::outer_product) summary.max_size = estimate_outer_size(arguments.values);
  if (summary.max_size == 0 || !settings.compiler.is_valid()) return {};
  session.note_array_size(summary.max_size);
  if (callee.form == Form::contraction && settings.min_shaped_size > 1 &&
      is_faster_in_blas(arguments.values, summary.max_size))
    return {{}, "BLAS is as fast"};
  if (!summary.has_pending) {
    if (callee.form == Form::view) return {};
    const bool is_shaped = callee.form != Form::elementwise && callee.form != Form::creation;
    // Broadcasting can make an elementwise result much larger than its operands.
    const bool may_grow = callee.form == Form::elementwise && summary.has_matrix;
    if (!may_grow && summary.max_size < (is_shaped ? settings.min_shaped_size : settings.min_flat_size))
      return {{}, too_small};
  }
  if (are_float_errors_trapped()) {
    ++session.trapped_operation_count;
    return {{}, "np.errstate traps floating-point errors"};
  }
  Trace& trace = session.trace;
  if (may_flush &&
      (trace.get_step_count() >= max_trace_steps || trace.get_array_input_count() >= max_array_inputs))
    session.flush();
  OperationSignature signature;
  if (!signature.assign(callee, arguments))
    return {{}, "an argument has a type or a dtype that is not compiled"};
  if (signature.is_elementwise()) return record_broadcast(session, callee, arguments, signature, may_flush);
  if (!may_flush) return {{}, "it is not elementwise, and updates an array"};

  const Objects operands = signature.get_operands();
  if (std::ranges::any_of(operands, [&](PyObject* operand) { return trace.is_selection(operand); })) {
    session.flush();
    return record_call(session, callee, arguments, may_flush);
  }
  if (has_too_many_shapes(session.settings, summary.max_size)) return {{}, too_many_shapes};
  auto type = signature.find_type(callee, arguments);
  if (type->kind == ResultKind::view || type->kind == ResultKind::operand)
    return record_view(session, callee, arguments, *type, operands);
  if (type->kind != ResultKind::array && type->kind != ResultKind::scalar) return refuse(std::move(type));
  nb::object result = create_placeholder(get_dtype(*type), type->shape, type->strides);
  if (!result.is_valid()) return {{}, "the result is too large"};
  if (type->can_fail || type->shape.empty())
    return run_at_once(session, *type, arguments, operands, std::move(result));
  append_typed_step(session, trace, *type, operands, result);
  ++trace.shaped_step_count;
  return {std::move(result)};
}

}  // namespace

BoundReceiverScope::BoundReceiverScope(PyObject* array, bool is_method_temporary) {
  bound_receiver = {array, is_method_temporary};
}

BoundReceiverScope::~BoundReceiverScope() { bound_receiver = {}; }

void mark_consumed(Trace& trace, Objects objects) {
  for (PyObject* object : objects) {
    if (!is_pending(object)) continue;
    const bool is_consumed = object == bound_receiver.array
                                 ? bound_receiver.is_method_temporary && Py_REFCNT(object) == 2
                                 : is_temporary(object, 1);
    trace[trace.find_slot(object)].is_consumed = is_consumed;
  }
}

int append_step(Session& session, Trace& trace, nb::handle text, Objects operands, nb::object result) {
  session.mark_activity();
  if (session.settings.observer.is_valid())
    session.settings.observer.attr("add_step")(&trace != &session.trace);
  if (&trace == &session.trace) begin_guard(session);
  return trace.append_step(text, operands, std::move(result));
}

int find_mask_slot(Trace& trace, PyObject* array) {
  return trace.is_selection(array) ? trace[trace.find_slot(array)].mask : Trace::no_slot;
}

bool is_full_mask(Trace& trace, PyObject* array, PyObject* index) {
  return PyArray_CheckExact(index) && PyArray_TYPE(as_ndarray(index)) == NPY_BOOL &&
         !get_shape(array).empty() && std::ranges::equal(get_shape(array), get_shape(index)) &&
         !trace.is_selection(array) && !trace.is_selection(index);
}

nb::object take_masked_column(Session& session, PyObject* array, PyObject* index) {
  if (!PyTuple_CheckExact(index) || PyTuple_GET_SIZE(index) != 2 || get_shape(array).size() < 2) return {};
  PyObject* mask = PyTuple_GET_ITEM(index, 0);
  PyObject* column = PyTuple_GET_ITEM(index, 1);
  if (!PyArray_CheckExact(mask) || PyArray_TYPE(as_ndarray(mask)) != NPY_BOOL || !PyLong_CheckExact(column) ||
      !std::ranges::equal(get_shape(mask), get_shape(array).first(get_shape(array).size() - 1)))
    return {};
  int overflow = 0;
  const long position = PyLong_AsLongAndOverflow(column, &overflow);
  if (overflow != 0 || position < -get_shape(array).back() || position >= get_shape(array).back()) return {};
  static const Callee& getitem = find_named_callee("getitem");
  const nb::object view_index = nb::make_tuple(nb::handle(Py_Ellipsis), nb::handle(column));
  if (!is_pending(array)) return steal_or_throw(PyObject_GetItem(array, view_index.ptr()));
  return record_subscript(session, getitem, array, view_index.ptr()).result;
}

Recording record_operation(Session& session, const Callee& callee, CallArguments arguments) {
  return record_call(session, callee, arguments, true);
}

Recording record_elementwise(Session& session, const Callee& callee, CallArguments arguments) {
  return record_call(session, callee, arguments, false);
}

Recording record_subscript(Session& session, const Callee& callee, PyObject* array, PyObject* index) {
  Trace& trace = session.trace;
  if (const nb::object column = take_masked_column(session, array, index); column.is_valid())
    return record_subscript(session, callee, column.ptr(), PyTuple_GET_ITEM(index, 0));
  if (is_full_mask(trace, array, index)) {
    static const Callee& copy = find_named_callee("copy_array");
    Recording recording = record_operation(session, copy, {{&array, 1}});
    if (!recording.result.is_valid()) return recording;
    const int slot = trace.find_slot(recording.result.ptr());
    recording.result = create_selection(PyArray_DESCR(as_ndarray(array)));
    make_selection(trace, slot, trace.find_or_add_slot(index), recording.result);
    return recording;
  }
  ArgumentSummary summary;
  summarize({&index, 1}, summary);
  if (summary.max_size == 0) {
    const Objects items = PyTuple_CheckExact(index) ? get_sequence_items(index) : Objects(&index, 1);
    const bool is_element =
        items.size() == get_shape(array).size() &&
        std::ranges::all_of(items, [](PyObject* item) { return PyIndex_Check(item) != 0; });
    if (!is_pending(array) || is_element) return {};
  } else if (!summary.has_pending && !is_pending(array) &&
             summary.max_size < session.settings.min_shaped_size) {
    return {{}, too_small};
  }
  const std::array values{array, index};
  return record_operation(session, callee, {values});
}

}  // namespace fw::python
