#include "frontend/affine_keys.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "frontend/arrays.hpp"
#include "frontend/keys.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

constexpr int max_affine_node_count = 64;
/// Bounds each coefficient, so that no sum or product of them overflows.
constexpr Integer max_affine_coefficient = Integer{1} << 48;
constexpr Integer max_peel_request = 8;

/// `start`, plus a step for each iteration of each counter.
struct AffineInteger {
  Integer start = 0;
  std::map<ir::ValueId, Integer> steps;

  void add_multiple(const AffineInteger& other, Integer factor) {
    start += factor * other.start;
    for (const auto& [counter, step] : other.steps) steps[counter] += factor * step;
    std::erase_if(steps, [](const auto& entry) { return entry.second == 0; });
  }

  [[nodiscard]] Interval get_range(const ir::Function& function) const {
    Interval range{start, start};
    for (const auto& [counter, step] : steps)
      (step < 0 ? range.low : range.high) +=
          step * (match_counter(function, counter).value_or(LoopCounter()).trip_count - 1);
    return range;
  }

  [[nodiscard]] bool is_bounded() const {
    const auto is_small = [](Integer value) {
      return -max_affine_coefficient < value && value < max_affine_coefficient;
    };
    return is_small(start) && std::ranges::all_of(steps | std::views::values, is_small);
  }
};

/// Parses integer arithmetic on counters and host values.
class AffineParser {
 public:
  explicit AffineParser(Emitter& emitter) : emitter_(emitter) {}

  /// Pins the host values in `value`.
  std::optional<AffineInteger> parse_value(const Value& value) {
    remaining_node_count_ = max_affine_node_count;
    if (!value.is_numeric() || !is_integer(value.dtype) || emitter_.get_rank(value) > 0) return std::nullopt;
    return value.is_literal() ? make_constant(value.number) : parse_node(value.id);
  }

  bool contains_counter(const Value& value) {
    remaining_node_count_ = max_affine_node_count;
    if (value.is(Value::Kind::array)) return is_integer(value.dtype) && reaches_counter(value.id);
    return std::ranges::any_of(value.items, [&](const Value& item) { return contains_counter(item); });
  }

 private:
  static std::optional<AffineInteger> make_constant(const Number& number) {
    const AffineInteger constant{number.integer};
    return constant.is_bounded() ? std::optional(constant) : std::nullopt;
  }

  /// Returns the operands of the operations that `parse_node` accepts. An overflow check cannot fail on small
  /// coefficients, so only its value matters.
  std::span<const ir::ValueId> get_operands(const ir::Op* op) {
    if (op == nullptr || --remaining_node_count_ < 0 ||
        emitter_.get_builder().dtype(op->result()) != DType::int64)
      return {};
    if (op->code == ir::Opcode::check)
      return op->attributes[0] == std::to_underlying(ir::CheckReason::int64_overflow)
                 ? std::span(op->operands).last(1)
                 : std::span<const ir::ValueId>();
    constexpr std::array codes{ir::Opcode::add, ir::Opcode::sub, ir::Opcode::mul, ir::Opcode::neg};
    return std::ranges::contains(codes, op->code) ? op->operands : std::span<const ir::ValueId>();
  }

  bool reaches_counter(ir::ValueId id) {
    const ir::Function& function = emitter_.get_builder().function();
    return match_counter(function, id) ||
           std::ranges::any_of(get_operands(function.get_producer(id)),
                               [&](ir::ValueId operand) { return reaches_counter(operand); });
  }

  std::optional<AffineInteger> parse_node(ir::ValueId id) {
    const ir::Function& function = emitter_.get_builder().function();
    if (const std::optional<LoopCounter> counter = match_counter(function, id)) {
      const AffineInteger result{counter->start, {{id, counter->step}}};
      return result.is_bounded() ? std::optional(result) : std::nullopt;
    }
    if (const std::optional<Number> number =
            emitter_.get_scalar_recorder().pin_value(emitter_.make_array_value(id)))
      return make_constant(*number);
    const ir::Op* op = function.get_producer(id);
    std::vector<AffineInteger> operands;
    for (const ir::ValueId operand : get_operands(op)) {
      const std::optional<AffineInteger> parsed = parse_node(operand);
      if (!parsed) return std::nullopt;
      operands.push_back(*parsed);
    }
    if (operands.empty()) return std::nullopt;
    AffineInteger result;
    if (op->code == ir::Opcode::mul) {
      if (operands[0].steps.empty()) std::swap(operands[0], operands[1]);
      if (!operands[1].steps.empty()) return std::nullopt;
      result.add_multiple(operands[0], operands[1].start);
    } else {
      result.add_multiple(operands[0], op->code == ir::Opcode::neg ? -1 : 1);
      if (operands.size() == 2) result.add_multiple(operands[1], op->code == ir::Opcode::sub ? -1 : 1);
    }
    return result.is_bounded() ? std::optional(result) : std::nullopt;
  }

  Emitter& emitter_;
  int remaining_node_count_ = 0;
};

/// Whether `index` is in [0, `high`] in every iteration, or is negative and at least `-extent` in every one.
bool stays_in_range(const ir::Function& function, const AffineInteger& index, std::int64_t extent,
                    std::int64_t high) {
  const Interval range = index.get_range(function);
  const Interval valid = range.high < 0 || (range.high < -range.low && range.high < max_peel_request)
                             ? Interval{-extent, -1}
                             : Interval{0, high};
  if (valid.contains(range)) return true;
  if (index.steps.size() != 1) return false;
  const auto [counter, step] = *index.steps.begin();
  const Integer magnitude = step < 0 ? -step : step;
  const auto count_iterations = [&](Integer excess) {
    return (std::max<Integer>(excess, 0) + magnitude - 1) / magnitude;
  };
  Integer first_count = count_iterations(valid.low - range.low);
  Integer last_count = count_iterations(range.high - valid.high);
  if (step < 0) std::swap(first_count, last_count);
  if (std::max(first_count, last_count) > max_peel_request) return false;
  throw PeelRequest{counter, static_cast<std::int64_t>(first_count), static_cast<std::int64_t>(last_count)};
}

/// An item of a key in the first iteration, and its movement.
struct AffineItem {
  Value first;
  std::map<ir::ValueId, Integer> steps;
};

std::optional<AffineItem> resolve_affine_item(Emitter& emitter, const Value& item, std::int64_t extent) {
  AffineParser parser(emitter);
  const ir::Function& function = emitter.get_builder().function();
  if (!item.is(Value::Kind::slice)) {
    const std::optional<AffineInteger> index = parser.parse_value(item);
    if (!index || !stays_in_range(function, *index, extent, extent - 1)) return std::nullopt;
    return AffineItem{Value::from_integer(index->start), index->steps};
  }
  if (!parser.contains_counter(item)) return AffineItem{item};
  const std::optional<AffineInteger> start = parser.parse_value(item.items[0]);
  const std::optional<AffineInteger> stop = parser.parse_value(item.items[1]);
  if (!start || !stop || start->steps != stop->steps) return std::nullopt;
  const bool is_descending =
      item.items[2].is_given() && require_constant_integer(emitter, item.items[2], "a slice's step") < 0;
  const std::int64_t high = is_descending ? extent - 1 : extent;
  if (!stays_in_range(function, *start, extent, high) || !stays_in_range(function, *stop, extent, high))
    return std::nullopt;
  return AffineItem{
      emitter.pack_items({Value::from_integer(start->start), Value::from_integer(stop->start), item.items[2]},
                         Value::Kind::slice),
      start->steps};
}

}  // namespace

std::optional<AffineAccess> resolve_affine_key(Emitter& emitter, const ir::Shape& shape, const Value& key) {
  if (!is_basic_key(emitter, key) || !AffineParser(emitter).contains_counter(key)) return std::nullopt;
  std::vector<Value> items(std::from_range, get_items(key));
  const auto is_indexing = [](const Value& item) {
    return item.is_given() && !item.is(Value::Kind::ellipsis);
  };
  const auto indexed_axis_count = static_cast<std::size_t>(std::ranges::count_if(items, is_indexing));
  if (indexed_axis_count > shape.size() || std::ranges::count(items, Value::Kind::ellipsis, &Value::kind) > 1)
    return std::nullopt;
  std::vector<std::map<ir::ValueId, Integer>> steps;
  for (Value& item : items) {
    if (item.is(Value::Kind::ellipsis)) steps.resize(steps.size() + shape.size() - indexed_axis_count);
    if (!is_indexing(item)) continue;
    const std::optional<AffineItem> resolved = resolve_affine_item(emitter, item, shape[steps.size()]);
    if (!resolved) return std::nullopt;
    item = resolved->first;
    steps.push_back(resolved->steps);
  }
  AffineAccess access = AffineAccess::from_view_map(
      resolve_key(emitter, shape, emitter.pack_items(std::move(items)), false).view);
  if (access.shape.product() == 0) return std::nullopt;
  for (const auto& [index, axis_steps] : std::views::zip(access.indices, steps)) {
    for (const auto& [counter, step] : axis_steps)
      index.counter_steps[counter] = static_cast<std::int64_t>(step);
  }
  return access;
}

std::optional<bool> fold_counter_comparison(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  AffineParser parser(emitter);
  if (!is_comparison(op) || (!parser.contains_counter(a) && !parser.contains_counter(b))) return std::nullopt;
  std::optional<AffineInteger> difference = parser.parse_value(a);
  const std::optional<AffineInteger> right = parser.parse_value(b);
  if (!difference || !right) return std::nullopt;
  difference->add_multiple(*right, -1);
  const Interval range = difference->get_range(emitter.get_builder().function());
  const auto compare_with_zero = [&](Integer value) {
    return apply_operator(emitter, op, Value::from_integer(value), Value::from_integer(0)).is_true();
  };
  const bool result = compare_with_zero(range.low);
  if (result != compare_with_zero(range.high) ||
      result != compare_with_zero(std::clamp<Integer>(0, range.low, range.high)))
    return std::nullopt;
  return result;
}

}  // namespace fw::frontend
