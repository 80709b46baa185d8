#pragma once

#include <string>
#include <string_view>

#include "ir/function.hpp"

namespace fw::ir {

/// The text form, with values numbered in order of appearance:
///
///     %0 = input {index=0 strides=[4]} : f32[8]
///     %1 = constant 2 : f32
///     %2 = lt %0, %1 : bool[8]
///     %3 = while %2, %0 {max_trip_count=0 limit=100} : f32[8] (%4: f32[8]) {
///       %5 = mul %4, %1 : f32[8]
///       %6 = lt %5, %1 : bool[8]
///       yield %6, %5
///     }
///     yield %3
///
/// Every region begins with its arguments in parentheses, which may be empty: `() {`.
std::string print(const Function& function);
std::string to_string(const Type& type);

/// Parses the text form without simplifying it. Any name may follow `%`, and `#` begins a comment. It checks
/// only the syntax; `verify` checks the rest. Throws `Error::Kind::syntax`.
Function parse(std::string_view text);

}  // namespace fw::ir
