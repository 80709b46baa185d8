#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "ir/text.hpp"
#include "ir/verifier.hpp"
#include "rewrites/pass.hpp"

namespace fw::rewrites {

inline ir::Function parse_and_verify(std::string_view text) {
  ir::Function function = ir::parse(text);
  ir::verify(function, "the test's text");
  return function;
}

/// Value names are ignored. `pass` must return a positive rewrite count if and only if it changed the IR.
inline void expect_rewrites(Pass pass, std::string_view before, std::string_view after,
                            const Context& context = {}) {
  ir::Function function = parse_and_verify(before);
  const int rewrite_count = pass(function, context);
  ir::verify(function, "the pass under test");
  EXPECT_EQ(ir::print(function), ir::print(parse_and_verify(after)));
  EXPECT_EQ(rewrite_count > 0, before != after);
}

}  // namespace fw::rewrites

/// Takes a pass, the IR before it, the IR after it, and optionally a `Context`.
#define EXPECT_REWRITES(pass, ...)                      \
  do {                                                  \
    SCOPED_TRACE(#pass);                                \
    ::fw::rewrites::expect_rewrites(pass, __VA_ARGS__); \
  } while (false)

#define EXPECT_UNCHANGED(pass, text) EXPECT_REWRITES(pass, text, text)
