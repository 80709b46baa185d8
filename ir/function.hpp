#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "ir/operations.hpp"
#include "ir/shape.hpp"

namespace fw::ir {

enum class ValueId : std::uint32_t {};
enum class OpId : std::uint32_t {};
enum class RegionId : std::uint32_t {};

inline constexpr ValueId no_value{UINT32_MAX};
inline constexpr OpId no_op{UINT32_MAX};
inline constexpr RegionId body_region{0};

using Values = std::vector<ValueId>;
using Attributes = std::vector<std::int64_t>;

/// Converts `id` to an index into a side table.
template <class Id>
  requires std::is_enum_v<Id>
constexpr std::size_t to_index(Id id) {
  return static_cast<std::size_t>(id);
}

/// A byte offset into the formula's text.
using SourceOffset = std::uint32_t;
inline constexpr SourceOffset no_source_offset = UINT32_MAX;

struct Type {
  DType dtype = DType::boolean;
  Shape shape;

  friend bool operator==(const Type&, const Type&) = default;
};

struct Value {
  Type type;
  OpId op = no_op;          ///< `no_op` for a region's argument.
  std::uint32_t index = 0;  ///< The index among the results of `op`, or the arguments of `region`.
  RegionId region = body_region;
};

struct Op {
  Opcode code = Opcode::constant;
  SourceOffset source_offset = no_source_offset;
  RegionId parent = body_region;
  /// At the kernel level, the status that the machine code returns if this operation fails, counted from 1.
  std::uint32_t error_site = 0;
  Values operands;
  Values results;
  Attributes attributes;
  std::vector<RegionId> regions;
  /// Identifies a piece of a loop that `split_pieces` split. It is 0 for the largest, and for an unsplit
  /// loop.
  std::uint32_t piece = 0;

  [[nodiscard]] ValueId result() const { return results.front(); }
};

struct Region {
  OpId owner = no_op;  ///< `no_op` for the body, and for a region that was built and then discarded.
  Values arguments;
  std::vector<OpId> ops;
  Values yields;
};

/// Typed SSA with regions. The body's yields are the results. Ids are in creation order, so an operation
/// comes after its operands and after the contents of its regions. The arrays may contain unreachable
/// entries, so traverse from the body.
struct Function {
  // Deques, so that a reference to an entry stays valid while more are built.
  std::deque<Value> values;
  std::deque<Op> ops;
  std::deque<Region> regions{1};

  const Value& operator[](ValueId id) const { return values[to_index(id)]; }
  const Op& operator[](OpId id) const { return ops[to_index(id)]; }
  const Region& operator[](RegionId id) const { return regions[to_index(id)]; }
  Op& operator[](OpId id) { return ops[to_index(id)]; }
  Region& operator[](RegionId id) { return regions[to_index(id)]; }

  [[nodiscard]] const Region& body() const { return regions.front(); }
  [[nodiscard]] const Type& type(ValueId id) const { return values[to_index(id)].type; }
  [[nodiscard]] DType dtype(ValueId id) const { return type(id).dtype; }
  [[nodiscard]] const Shape& shape(ValueId id) const { return type(id).shape; }

  /// Returns the defining operation of the value, or null for a region argument.
  [[nodiscard]] const Op* get_producer(ValueId id) const {
    const OpId op = values[to_index(id)].op;
    return op == no_op ? nullptr : &ops[to_index(op)];
  }
  /// Returns the defining operation if its opcode is `code`, and otherwise null.
  [[nodiscard]] const Op* get_producer(ValueId id, Opcode code) const {
    const Op* op = get_producer(id);
    return op != nullptr && op->code == code ? op : nullptr;
  }
  /// Returns the bits of a constant, zero-extended, or nullopt for any other value.
  [[nodiscard]] std::optional<std::uint64_t> constant_bits(ValueId id) const {
    const Op* op = get_producer(id, Opcode::constant);
    return op == nullptr ? std::nullopt : std::optional(static_cast<std::uint64_t>(op->attributes.front()));
  }

  /// Calls `visit(OpId)` for the operations of `region` and of its nested regions, in pre-order.
  template <class Visit>
  void walk(RegionId region, Visit&& visit) const {
    for (const OpId id : (*this)[region].ops) {
      visit(id);
      for (const RegionId inner : (*this)[id].regions) walk(inner, visit);
    }
  }
};

/// A data-dependent failure of an operation. It is reported as an `Error` with its source location.
struct Failure {
  Opcode code = Opcode::gather;  ///< `gather`, `int_pow`, `narrow`, `check` or `while_`.
  SourceOffset source_offset = no_source_offset;
  std::int64_t value = 0;  ///< The index, the exponent or the number; unused for a loop.
  /// The table's length, the DType that is too narrow, the `CheckReason`, or the iteration limit.
  std::int64_t bound = 0;
  std::int64_t axis = 0;  ///< Of an index. A `wrap_index` fails as a `gather`.
};

/// Throws `Error::Kind::internal`, which reports a bug in fusewise.
[[noreturn]] void throw_internal_error(const std::string& message);

}  // namespace fw::ir
