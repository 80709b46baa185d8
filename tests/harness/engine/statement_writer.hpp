#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tests/harness/engine/case.hpp"
#include "tests/harness/engine/random.hpp"

namespace fw::harness {

struct Variable {
  std::string name;
  DType dtype = DType::float64;
  Dims shape;
  bool weak = false;
};

/// Writes one random statement from the patterns. It may be ill-typed, and keeps its `@safe;fallible@`
/// markers.
class StatementWriter {
 public:
  /// No broadcast creates more than `max_element_count` elements. All new names end in `statement_index`.
  StatementWriter(Random& random, const std::vector<Variable>& variables, std::int64_t max_element_count,
                  int statement_index)
      : random_(random),
        variables_(variables),
        max_element_count_(max_element_count),
        name_suffix_(std::to_string(statement_index)) {}

  Statement write_statement();

 private:
  using Bindings = std::map<char, std::string>;
  using Filter = std::function<bool(const Variable&)>;

  struct Nesting {
    int depth = 0;
    bool in_loop = false;
  };

  Statement write_block();
  std::string write_body(Nesting nesting);
  std::string write_branch(Nesting nesting);
  std::string write_loop(Nesting nesting);
  std::string write_assignment();

  std::string expand_pattern(std::string_view pattern);
  std::string expand_pattern(std::string_view pattern, Bindings& bindings);
  std::string expand_placeholder(char letter);
  std::string write_operand(const Filter& filter, std::string_view fallback_dtypes);
  std::string write_number_or_variable(char letter, std::string_view literal, const Filter& filter);
  std::string write_outer_variable(std::size_t rank);
  std::string write_axis_arguments(bool keepdims);
  std::string write_subscript();
  const Variable* pick_variable(const Filter& filter);

  Random& random_;
  const std::vector<Variable>& variables_;
  std::int64_t max_element_count_;
  std::string name_suffix_;

  Dims shape_;  // the broadcast shape of the variables picked so far
  DType last_dtype_ = DType::float64;
  std::set<std::string> used_names_;
  std::vector<Variable> locals_;  // a block's variables, then the counters of the enclosing loops
  Names assignable_;
  int counter_count_ = 0;
  bool in_helper_ = false;
  bool with_math_ = false;
};

}  // namespace fw::harness
