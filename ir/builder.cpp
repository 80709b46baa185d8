#include "ir/builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "abi/cancellation.hpp"
#include "ir/half_precision.hpp"
#include "ir/hash.hpp"

namespace fw::ir {
namespace {

/// Planning and lowering build their functions here, so this is where they poll for cancellation.
constexpr std::size_t operations_per_poll = 1024;

std::size_t hash_operation(Opcode code, const Values& operands, const Attributes& attributes,
                           const Type& type) {
  std::size_t hash = combine_hash(to_index(code), to_index(type.dtype));
  for (const ValueId operand : operands) hash = combine_hash(hash, to_index(operand));
  for (const std::int64_t attribute : attributes) hash = combine_hash(hash, attribute);
  for (const std::int64_t extent : type.shape) hash = combine_hash(hash, extent);
  return hash;
}

}  // namespace

RegionId Builder::select_region(Opcode code, const Values& operands) const {
  if (code == Opcode::temporary) return body_region;
  // A scan needs all elements, so it does not belong to a branch or a loop.
  if (code == Opcode::scan) return open_regions_[open_regions_.back().min_depth].region;
  if (has_flag(code, flag::pinned | flag::can_fail)) return get_current_region();
  const bool is_always_hoisted = code == Opcode::constant || code == Opcode::input ||
                                 code == Opcode::output || code == Opcode::view || is_update(code);
  std::uint32_t depth = is_always_hoisted ? 0 : open_regions_.back().min_depth;
  for (const ValueId operand : operands)
    depth = std::max(depth, depths_[to_index(function_[operand].region)]);
  if (depth == closed_depth)
    throw_internal_error("an operand of " + std::string(get_op_info(code).name) + " is out of scope");
  return open_regions_[depth].region;
}

OpId Builder::create(Opcode code, Values operands, std::span<const Type> results, Attributes attributes,
                     std::vector<RegionId> regions) {
  const auto id = static_cast<OpId>(function_.ops.size());
  if (!has_flag(code, flag::pinned) && !results.empty()) {
    const std::size_t hash = hash_operation(code, operands, attributes, results.front());
    for (auto [entry, end] = cse_table_.equal_range(hash); entry != end;) {
      const Op& op = function_[entry->second];
      if (depths_[to_index(op.parent)] == closed_depth) {
        entry = cse_table_.erase(entry);
      } else if (op.code == code && op.operands == operands && op.attributes == attributes &&
                 type(op.result()) == results.front()) {
        return entry->second;
      } else {
        ++entry;
      }
    }
    cse_table_.emplace(hash, id);
  }

  if (to_index(id) % operations_per_poll == operations_per_poll - 1) abi::CancellationScope::poll();
  const RegionId parent = select_region(code, operands);
  Op op{code,
        source_offset_,
        parent,
        error_site_,
        std::move(operands),
        {},
        std::move(attributes),
        std::move(regions),
        piece_};
  for (const Type& result : results) {
    op.results.push_back(static_cast<ValueId>(function_.values.size()));
    function_.values.push_back({result, id, static_cast<std::uint32_t>(op.results.size() - 1), parent});
  }
  for (const RegionId region : op.regions) function_[region].owner = id;
  function_[parent].ops.push_back(id);
  function_.ops.push_back(std::move(op));
  return id;
}

ValueId Builder::emit(Opcode code, Values operands, const Type& result, Attributes attributes) {
  return function_[create(code, std::move(operands), {&result, 1}, std::move(attributes))].result();
}

ValueId Builder::input(std::int64_t index, const Type& type, const Dims& strides) {
  return emit(Opcode::input, {}, type, Access{index, strides}.encode());
}

ValueId Builder::constant_bits(DType dtype, std::uint64_t bits) {
  const std::uint64_t mask = ~std::uint64_t{0} >> std::max<std::int64_t>(64 - 8 * size_of(dtype), 0);
  return emit(Opcode::constant, {}, {dtype}, {static_cast<std::int64_t>(bits & mask)});
}

ValueId Builder::integer(DType dtype, std::int64_t value) {
  if (dtype == DType::boolean) return boolean(value != 0);
  if (is_complex(dtype)) return real(dtype, static_cast<double>(value));
  if (is_half_precision(dtype))
    return constant_bits(dtype, encode_half_precision(dtype, static_cast<long double>(value)));
  if (dtype == DType::float32) return real(dtype, static_cast<float>(value));  // one rounding, not two
  return is_float(dtype) ? real(dtype, static_cast<double>(value)) : constant_bits(dtype, value);
}

ValueId Builder::real(DType dtype, double value) {
  switch (dtype) {
    case DType::float16:
    case DType::bfloat16: return constant_bits(dtype, encode_half_precision(dtype, value));
    case DType::float32: return constant_bits(dtype, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
    case DType::float64: return constant_bits(dtype, std::bit_cast<std::uint64_t>(value));
    case DType::complex64:
    case DType::complex128:
      if (std::bit_cast<std::uint64_t>(value) == 0) return constant_bits(dtype, 0);
      return apply(Opcode::complex,
                   {real(get_component_dtype(dtype), value), real(get_component_dtype(dtype), 0)});
    default: throw_internal_error("Builder::real requires a float dtype");
  }
}

ValueId Builder::index(const Shape& shape, Access access) {
  if (shape.empty()) return integer(DType::int64, access.offset);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) access.strides[axis] = 0;
  }
  return emit(Opcode::index, {}, {DType::int64, shape}, access.encode());
}

Shape Builder::broadcast_shapes(const Values& values) const {
  Shape result_shape;
  for (const ValueId value : values) {
    const std::optional<Shape> broadcast_shape = broadcast(result_shape, shape(value));
    if (!broadcast_shape)
      throw_internal_error("shapes " + to_string(result_shape) + " and " + to_string(shape(value)) +
                           " do not broadcast");
    result_shape = *broadcast_shape;
  }
  return result_shape;
}

ValueId Builder::apply(Opcode code, Values operands, Attributes attributes) {
  const Type result{get_op_info(code).kind == OpKind::comparison ? DType::boolean
                    : code == Opcode::complex                    ? get_complex_dtype(dtype(operands.back()))
                                                                 : dtype(operands.back()),
                    broadcast_shapes(operands)};
  return emit(code, std::move(operands), result, std::move(attributes));
}

ValueId Builder::convert(Opcode code, ValueId value, DType to, Attributes attributes) {
  if (dtype(value) == to && code != Opcode::lookup) return value;
  return emit(code, {value}, {to, shape(value)}, std::move(attributes));
}

ValueId Builder::broadcast_to(ValueId value, const Shape& to) {
  return shape(value) == to ? value : emit(Opcode::copy, {value}, {dtype(value), to});
}

ValueId Builder::view(ValueId value, const ViewMap& map) {
  if (map.is_identity(shape(value))) return value;
  if (const Op* inner = function_.get_producer(value, Opcode::view)) {
    return view(inner->operands[0], ViewMap::decode(inner->attributes, shape(value)).compose(map));
  }
  if (const Op* index_op = function_.get_producer(value, Opcode::index)) {
    return index(map.shape, Access::decode(index_op->attributes).apply_view(map));
  }
  return emit(Opcode::view, {value}, {dtype(value), map.shape}, map.canonicalize().encode());
}

ValueId Builder::gather(ValueId table, ValueId index) {
  const Shape& extents = shape(table);
  const std::optional<Shape> result_shape =
      broadcast(Shape({extents.begin() + 1, extents.end()}), shape(index));
  if (!result_shape) throw_internal_error("a gather's index does not broadcast with its table");
  return emit(Opcode::gather, {table, index}, {dtype(table), *result_shape});
}

ValueId Builder::skip_broadcast(ValueId value) const {
  while (const Op* copy = function_.get_producer(value, Opcode::copy)) value = copy->operands[0];
  return value;
}

ValueId Builder::reshape(ValueId value, const Shape& to) {
  const Shape& from = shape(value);
  if (from == to) return value;
  if (to.product() == 0) return broadcast_to(constant_bits(dtype(value), 0), to);
  if (shape(skip_broadcast(value)).empty()) return broadcast_to(skip_broadcast(value), to);
  const Op* producer = function_.get_producer(value);
  if (producer != nullptr && producer->code == Opcode::index) {
    if (const auto access = Access::decode(producer->attributes).reshape(from, to)) return index(to, *access);
  }
  if (producer != nullptr && producer->code == Opcode::reshape) return reshape(producer->operands[0], to);
  const Shape merged_shape = find_common_merged_shape(from, to);
  if (std::cmp_equal(merged_shape.size() + std::ranges::count(from, 1), from.size()))
    return view(value, ViewMap::split(from, to));
  if (producer != nullptr && producer->code == Opcode::view) {
    const ValueId source = producer->operands[0];
    const Access dense{0, c_strides(shape(source), DType::uint8)};
    if (shape(source).product() == to.product() &&
        dense.apply_view(ViewMap::decode(producer->attributes, from)) == dense.reshape(shape(source), from))
      return reshape(source, to);
  }
  return view(emit(Opcode::reshape, {value}, {dtype(value), merged_shape}), ViewMap::split(merged_shape, to));
}

ValueId Builder::insert(ValueId base, const Shape& shape, ValueId value, const ViewMap& map) {
  if (map.shape.product() == 0) return broadcast_to(base, shape);
  value = broadcast_to(value, map.shape);
  if (map.is_reshape(shape)) return view(value, ViewMap::reshape(map.shape, shape));
  // The kernel that computes the source of a view that only changes unit axes can store it directly.
  if (const Op* inner = function_.get_producer(value, Opcode::view)) {
    const Shape& source = this->shape(inner->operands[0]);
    if (ViewMap::decode(inner->attributes, map.shape).is_reshape(source))
      return insert(base, shape, inner->operands[0], map.compose(ViewMap::reshape(map.shape, source)));
  }
  return emit(Opcode::insert, {skip_broadcast(base), value}, {dtype(base), shape},
              map.canonicalize().encode());
}

ValueId Builder::scatter(ValueId base, std::int64_t length, ValueId index, ValueId value, Opcode combine) {
  index = broadcast_to(index, broadcast_shapes({index, value}));
  return emit(Opcode::scatter, {skip_broadcast(base), index, skip_broadcast(value)}, {dtype(base), {length}},
              {std::to_underlying(combine), 0});
}

Values Builder::scan(const Values& initial, RegionId body, std::int64_t axis) {
  std::vector<Type> results;
  for (const ValueId argument : function_[body].arguments) results.push_back(type(argument));
  return function_[create(Opcode::scan, initial, results, {axis}, {body})].results;
}

Values Builder::reduce(Opcode code, Values operands, Attributes axes, ReductionOrder order) {
  if (order == ReductionOrder::any) std::ranges::sort(axes);
  std::vector<Type> results;
  for (const ValueId operand : operands)
    results.push_back({dtype(operand), reduce_shape(shape(operands[0]), axes)});
  axes.push_back(std::to_underlying(order));
  const OpId id = create(code, std::move(operands), results, std::move(axes));
  return function_[id].results;
}

Values Builder::open(std::span<const Type> arguments, Hoisting hoisting) {
  const auto id = static_cast<RegionId>(function_.regions.size());
  const auto depth = static_cast<std::uint32_t>(open_regions_.size());
  open_regions_.push_back({id, hoisting == Hoisting::on ? open_regions_.back().min_depth : depth});
  depths_.push_back(depth);
  Region& region = function_.regions.emplace_back();
  for (const Type& argument : arguments) {
    const Value value{argument, no_op, static_cast<std::uint32_t>(region.arguments.size()), id};
    region.arguments.push_back(static_cast<ValueId>(function_.values.size()));
    function_.values.push_back(value);
  }
  return region.arguments;
}

RegionId Builder::close(Values yields) {
  const RegionId id = get_current_region();
  function_[id].yields = std::move(yields);
  depths_[to_index(id)] = closed_depth;
  open_regions_.pop_back();
  return id;
}

Values Builder::if_(ValueId condition, RegionId then_region, RegionId else_region, bool rare) {
  std::vector<Type> results;
  for (std::size_t k = 0; k < function_[then_region].yields.size(); ++k) {
    const ValueId first = function_[then_region].yields[k];
    results.push_back({dtype(first), broadcast_shapes({condition, first, function_[else_region].yields[k]})});
  }
  const OpId id = create(Opcode::if_, {condition}, results, {rare ? 1 : 0}, {then_region, else_region});
  return function_[id].results;
}

Values Builder::while_(ValueId condition, const Values& initial, RegionId body, std::int64_t max_trip_count,
                       std::int64_t limit) {
  std::vector<Type> results;
  for (const ValueId argument : function_[body].arguments) {
    results.push_back({dtype(argument), broadcast_shapes({condition, function_[body].yields[0], argument})});
  }
  Values operands{condition};
  operands.insert(operands.end(), initial.begin(), initial.end());
  const OpId id = create(Opcode::while_, std::move(operands), results, {max_trip_count, limit}, {body});
  return function_[id].results;
}

Function Builder::finish(Values results) {
  function_[body_region].yields = std::move(results);
  return std::move(function_);
}

}  // namespace fw::ir
