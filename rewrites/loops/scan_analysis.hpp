#pragma once

#include <cstdint>
#include <optional>

#include "ir/function.hpp"

namespace fw::rewrites {

/// The step of a scan whose result is `code(previous, term)`.
struct AssociativeStep {
  ir::Opcode code;
  ir::ValueId term;
};

/// The step of `scan`, if it is one operation that is commutative and exactly associative.
std::optional<AssociativeStep> find_associative_step(const ir::Function& function, const ir::Op& scan);

/// Whether `op` is a scan with more than one step along `axis`.
bool is_scan_along(const ir::Function& function, const ir::Op& op, std::size_t axis);

/// Whether `op` is a scan along `vector_axis` that visits the lanes one at a time.
bool is_serial_scan(const ir::Function& function, const ir::Op& op, std::size_t vector_axis);

/// The operations in the region of `scan`, including nested ones.
std::int64_t count_scan_step_operations(const ir::Function& function, const ir::Op& scan);

}  // namespace fw::rewrites
