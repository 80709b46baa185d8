#include "api/arrow/column_call.hpp"

#include <algorithm>
#include <cstddef>
#include <format>
#include <map>
#include <tuple>
#include <utility>

#include "api/arrow/bitmaps.hpp"
#include "api/arrow/result_columns.hpp"
#include "driver/formula.hpp"
#include "fusewise/nullable.hpp"
#include "platform/lifetime.hpp"

namespace fw::arrow {
namespace {

/// Each kernel with null masks has its own plans, so a thread reuses the ones that it has derived.
Kernel get_masked_kernel(const Kernel& kernel, const std::vector<std::size_t>& nullable_inputs,
                         NullMaskRole role) {
  constexpr std::size_t max_kernel_count = 256;
  using Key = std::tuple<std::int64_t, std::vector<std::size_t>, NullMaskRole>;
  auto& kernels = platform::get_thread_local<std::map<Key, Kernel>>();
  Key key{kernel.formula().id, nullable_inputs, role};
  if (const auto found = kernels.find(key); found != kernels.end()) return found->second;
  if (kernels.size() == max_kernel_count) kernels.clear();
  return kernels.emplace(std::move(key), with_null_masks(kernel, nullable_inputs, role)).first->second;
}

/// Whether the formula is elementwise, and each operand is a scalar or has one axis of the same nonzero
/// length.
bool is_elementwise_call(const Kernel& kernel, std::span<const Operand> operands) {
  std::int64_t common_length = 0;
  for (const Operand& operand : operands) {
    const Column* column = std::get_if<Column>(&operand);
    const Dims shape =
        column != nullptr ? Dims{column->get_length()} : std::get<Argument>(operand).view().shape;
    if (shape.empty()) continue;
    if (shape.size() > 1 || shape[0] == 0 || (common_length != 0 && shape[0] != common_length)) return false;
    common_length = shape[0];
  }
  return common_length > 0 && kernel.formula().is_shape_independent;
}

View slice_rows(const View& view, std::int64_t start, std::int64_t length) {
  View rows = view;
  rows.data = static_cast<std::byte*>(view.data) + start * view.strides[0];
  rows.shape[0] = length;
  return rows;
}

/// Returns the values of `column` as arrays that are not empty, or as one array if `joins_chunks`.
std::vector<Array> list_value_parts(const Column& column, bool joins_chunks) {
  const std::int64_t length = column.get_length();
  if (length == 0) return {Array(column.dtype, {0})};
  if (column.dtype == DType::boolean)
    return {unpack_bitmap(join_bitmaps(column, ChunkBuffer::values), length, false)};
  const DType stored_dtype = column.dtype == DType::datetime64_D ? DType::int32 : column.dtype;
  std::vector<Array> parts;
  for (const Chunk& chunk : column.chunks) {
    const View buffer(chunk.values, stored_dtype, {0}, {size_of(stored_dtype)});
    if (chunk.length > 0) parts.emplace_back(slice_rows(buffer, chunk.offset, chunk.length), nullptr);
  }
  if (stored_dtype == column.dtype && (parts.size() == 1 || !joins_chunks)) return parts;
  static const Kernel& copy = compile_permanent_kernel("x");
  Array joined(get_component_dtype(column.dtype), {length});
  std::int64_t start = 0;
  for (Array& part : parts) {
    part.dtype = get_component_dtype(part.dtype);
    copy.run({part}, {slice_rows(joined, start, part.size())});
    start += part.size();
  }
  joined.dtype = column.dtype;
  return {joined};
}

}  // namespace

ColumnCall::ColumnCall(const Kernel& kernel, std::span<const Operand> operands)
    : operands_(operands), kernel_(kernel), is_elementwise_(is_elementwise_call(kernel, operands)) {
  if (operands.size() != kernel.input_names().size())
    throw Error(Error::Kind::type, std::format("the operand count is {}, and the formula has {} inputs",
                                               operands.size(), kernel.input_names().size()));
  for (const Operand& operand : operands) {
    Input& input = inputs_.emplace_back();
    if (const Column* column = std::get_if<Column>(&operand)) {
      input.parts = list_value_parts(*column, !is_elementwise_);
    } else if (const auto& argument = std::get<Argument>(operand); !argument.is_number()) {
      input.parts.emplace_back(argument.view(), nullptr);
    }
  }
  find_segments();
  add_null_masks();
}

void ColumnCall::find_segments() {
  if (!is_elementwise_) return;
  bounds_ = {0};
  for (Input& input : inputs_) {
    std::int64_t start = 0;
    for (const Array& part : input.parts) {
      if (part.shape.empty()) continue;
      input.starts.push_back(start);
      bounds_.push_back(start += part.size());
    }
  }
  std::ranges::sort(bounds_);
  bounds_.erase(std::ranges::unique(bounds_).begin(), bounds_.end());
}

void ColumnCall::add_null_masks() {
  const std::vector<Labels>& labels = kernel_.formula().labels;
  std::vector<std::size_t> nullable_inputs;
  for (std::size_t index = 0; index < operands_.size(); ++index) {
    const Column* column = std::get_if<Column>(&operands_[index]);
    // In pandas, an operation on a column without nulls can give one.
    const bool is_series = index < labels.size() && labels[index].library == ArrayLibrary::pandas;
    if (column == nullptr || (!is_series && std::ranges::none_of(column->chunks, &Chunk::validity))) continue;
    nullable_inputs.push_back(index);
    validities_.push_back(join_bitmaps(*column, ChunkBuffer::validity));
    // Until it is unpacked, a mask is a placeholder whose elements are not read.
    const void* placeholder = validities_.back().data;
    inputs_.push_back(
        {{Array(View(placeholder, DType::boolean, {column->get_length()}, {1}), nullptr)}, {0}});
  }
  if (nullable_inputs.empty()) return;
  kernel_ = get_masked_kernel(kernel_, nullable_inputs,
                              is_elementwise_ ? NullMaskRole::deferred_mask : NullMaskRole::mask);
  // An elementwise formula has no probe, so its plan reads no element.
  if (is_elementwise_) trace_ = trace_labels(kernel_, slice_arguments(0));
  for (std::size_t index = operands_.size(); index < inputs_.size(); ++index) {
    if (is_elementwise_ && !std::ranges::contains(trace_.read_null_masks, index)) continue;
    Array& mask = inputs_[index].parts.front();
    mask = unpack_bitmap(validities_[index - operands_.size()], mask.size(), true);
  }
}

std::vector<Argument> ColumnCall::slice_arguments(std::size_t segment) const {
  std::vector<Argument> arguments;
  arguments.reserve(inputs_.size());
  for (const auto& [parts, starts] : inputs_) {
    if (parts.empty()) {
      arguments.push_back(std::get<Argument>(operands_[arguments.size()]));
    } else if (!is_elementwise_ || starts.empty()) {
      arguments.emplace_back(parts.front());
    } else {
      const std::int64_t start = bounds_[segment];
      const auto part = std::ranges::upper_bound(starts, start) - starts.begin() - 1;
      arguments.emplace_back(slice_rows(parts[part], start - starts[part], bounds_[segment + 1] - start));
    }
  }
  return arguments;
}

std::vector<Array> ColumnCall::run_segments(Cancel cancel) const {
  if (bounds_.size() <= 2) return kernel_.call(slice_arguments(0), cancel);
  std::vector<Array> results;
  std::vector<void*> addresses(kernel_.result_count());
  for (std::size_t segment = 0; segment + 1 < bounds_.size(); ++segment) {
    const std::vector<Argument> arguments = slice_arguments(segment);
    const Call call = kernel_.bind(arguments);
    for (std::size_t index = 0; index < addresses.size(); ++index) {
      if (segment == 0) {
        const View layout = call.result(index);
        results.emplace_back(layout.dtype, layout.shape.empty() ? Dims() : Dims{bounds_.back()});
      }
      const Array& result = results[index];
      addresses[index] = result.shape.empty() ? result.data : slice_rows(result, bounds_[segment], 0).data;
    }
    call.run(addresses, cancel);
  }
  return results;
}

std::vector<Array> ColumnCall::list_validities(std::span<const Array> results, std::size_t index) const {
  if (validities_.empty()) return {};
  const std::size_t mask_index = results.size() / 2 + index;
  const Array& mask = results[mask_index];
  if (mask.size() == 1 && mask.values<bool>().front())
    return {make_uniform_bitmap(results[index].size(), false)};
  std::vector<Array> bitmaps;
  if (mask.size() > 1) bitmaps.push_back(pack_bitmap(mask, true));
  if (!is_elementwise_) return bitmaps;
  for (const std::size_t input : trace_.deferred_null_masks[mask_index])
    bitmaps.push_back(validities_[input - operands_.size()]);
  return bitmaps;
}

std::vector<Result> ColumnCall::run(Cancel cancel) {
  const std::vector<Array> arrays = run_segments(cancel);
  std::vector<Result> results;
  const std::size_t result_count = arrays.size() / (validities_.empty() ? 1 : 2);
  results.reserve(result_count);
  for (std::size_t index = 0; index < result_count; ++index)
    results.push_back(make_result(arrays[index], list_validities(arrays, index)));
  return results;
}

std::vector<Result> call(const Kernel& kernel, std::span<const Operand> operands, Cancel cancel) {
  return ColumnCall(kernel, operands).run(cancel);
}

Report explain(const Kernel& kernel, std::span<const Operand> operands) {
  return ColumnCall(kernel, operands).explain();
}

}  // namespace fw::arrow
