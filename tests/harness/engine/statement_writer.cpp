#include "tests/harness/engine/statement_writer.hpp"

#include <algorithm>
#include <bit>
#include <format>

#include "ir/shape.hpp"
#include "tests/harness/engine/complex_patterns.hpp"
#include "tests/harness/engine/patterns.hpp"

namespace fw::harness {
namespace {

bool accept_any(const Variable& /*unused*/) { return true; }
bool holds_integers(const Variable& variable) { return is_integer(variable.dtype); }

std::string indent_lines(std::string_view lines) {
  std::string text;
  for (const char c : lines) text += (text.empty() || text.back() == '\n' ? "    " : "") + std::string(1, c);
  return text;
}

std::string resolve_choices(std::string text, Random& random) {
  for (std::size_t open = text.rfind('{'); open != std::string::npos; open = text.rfind('{')) {
    const std::size_t close = text.find('}', open);
    Names choices(1);
    for (const char c : text.substr(open + 1, close - open - 1)) {
      if (c == ';') {
        choices.emplace_back();
      } else {
        choices.back() += c;
      }
    }
    text.replace(open, close - open + 1, random.choose(choices));
  }
  return text;
}

}  // namespace

Statement StatementWriter::write_statement() {
  const std::int64_t kind = random_.draw_below(100);
  if (kind < 12) return write_block();
  Statement statement{.names = {"v" + name_suffix_}};
  patterns::InexactPattern choice{};
  if (kind < 27) {
    statement.precision = kind < 23 ? Precision::math : Precision::sum;
    choice = kind < 23 ? random_.choose(patterns::math) : random_.choose(patterns::sums);
  } else if (kind < 42) {
    choice.pattern = random_.choose(patterns::reductions);
  } else if (kind == 79) {
    statement.precision = Precision::math;
    choice = random_.choose(patterns::complex_math);
  } else if (kind == 80 || kind == 81) {
    choice.pattern = random_.choose(patterns::complex_programs);
  } else if (kind >= 82) {
    choice.pattern = random_.choose(patterns::programs);
  } else {
    choice.pattern = kind < 57 ? random_.choose(patterns::structure) : random_.choose(patterns::elementwise);
  }
  Bindings bindings{{'v', statement.names[0]}};
  statement.text = statement.names[0] + " = " + expand_pattern(choice.pattern, bindings) + "\n";
  statement.ulps = choice.ulps;
  statement.error_scale = expand_pattern(choice.error_scale, bindings);
  return statement;
}

Statement StatementWriter::write_block() {
  in_helper_ = random_.draw_chance(30);
  with_math_ = random_.draw_chance(20);
  Statement statement{.precision = with_math_ ? Precision::math_in_block : Precision::exact};
  for (const char letter : std::string_view("abc").substr(0, random_.draw_between(1, 3))) {
    assignable_.push_back(letter + name_suffix_);
    statement.text += assignable_.back() + expand_pattern(letter == 'a' ? " = $a\n" : " = {$a;$a;0;1.0}\n");
    locals_.push_back({assignable_.back(), last_dtype_});
  }
  statement.text += random_.draw_chance(40) ? write_branch({}) : write_loop({});
  if (in_helper_) {
    statement.text = std::format("def helper{0}({1}):\n{2}    return {3}\n{3} = helper{0}({1})\n",
                                 name_suffix_, join_names({used_names_.begin(), used_names_.end()}),
                                 indent_lines(statement.text), join_names(assignable_));
  }
  // The cast makes a weak value strong, as it is when the oracle passes it to the next statement.
  for (const Variable& local : locals_) {
    statement.names.push_back("v" + local.name);
    statement.text += std::format("v{0} = {1}({0})\n", local.name, name_of(local.dtype));
  }
  return statement;
}

std::string StatementWriter::write_body(Nesting nesting) {
  ++nesting.depth;
  std::string text;
  for (std::int64_t remaining = random_.draw_between(1, 2); remaining > 0; --remaining) {
    const std::int64_t kind = nesting.depth < 3 ? random_.draw_below(100) : 100;
    if (kind < 15) {
      text += write_branch(nesting);
    } else if (kind < 22) {
      text += write_loop(nesting);
    } else {
      text += write_assignment();
    }
    if (nesting.in_loop && random_.draw_chance(20)) text += expand_pattern("if $c:\n    {break;continue}\n");
    if (in_helper_ && random_.draw_chance(15))
      text += expand_pattern("if $c:\n    return " + join_names(assignable_) + "\n");
  }
  return indent_lines(text);
}

std::string StatementWriter::write_branch(Nesting nesting) {
  std::string text;
  for (const std::string_view header : {"if $c:\n", "elif $c:\n", "else:\n"}) {
    if (!text.empty() && random_.draw_chance(60)) continue;
    text += expand_pattern(header);
    text += write_body(nesting);
  }
  return text;
}

std::string StatementWriter::write_loop(Nesting nesting) {
  // `$n` is the counter that terminates every loop. It is incremented first, so that `continue` cannot skip
  // it.
  constexpr std::array headers{
      "for $n in range({2;3;9;1, 7, 2;4, 0, -1;0;$i & 3}):\n",
      "$n = 0\nwhile $n < @($i & 7);$i@:\n    $n += 1\n",
      "$n = 0\nwhile ($n < @5;1000@) {and;&} $c:\n    $n = $n + 1\n",
      "$n = 0\nwhile True:\n    $n += 1\n    if $n > 4 or $c:\n        break\n",
  };
  Bindings bindings{{'n', std::format("n{}_{}", counter_count_++, name_suffix_)}};
  std::string text = expand_pattern(random_.choose(headers), bindings);
  locals_.push_back({bindings['n'], DType::int64});
  text += write_body({nesting.depth, true});
  locals_.pop_back();
  return text;
}

std::string StatementWriter::write_assignment() {
  const Variable target = locals_[random_.draw_below(assignable_.size())];
  const bool is_math = with_math_ && random_.draw_chance(50);
  std::string value = expand_pattern(is_math ? random_.choose(patterns::math).pattern
                                             : random_.choose(patterns::elementwise));
  if (random_.draw_chance(40)) value = std::format("{} + ({})", target.name, value);
  if (random_.draw_chance(70)) value = std::format("{}({})", name_of(target.dtype), value);
  return target.name + " = " + value + "\n";
}

std::string StatementWriter::expand_pattern(std::string_view pattern) {
  Bindings bindings;
  return expand_pattern(pattern, bindings);
}

std::string StatementWriter::expand_pattern(std::string_view pattern, Bindings& bindings) {
  const std::string resolved = resolve_choices(std::string(pattern), random_);
  // Variables first, since the other placeholders describe them.
  for (const char letter : std::string_view("ifhqaDWbgjcdklmtuoTAKxpSZ")) {
    if (!bindings.contains(letter) && resolved.contains(std::string{'$', letter})) {
      bindings[letter] = expand_placeholder(letter);
    }
  }
  std::string text;
  for (std::size_t index = 0; index < resolved.size(); ++index) {
    text += resolved[index] == '$' ? bindings.at(resolved[++index]) : resolved.substr(index, 1);
  }
  return text;
}

std::string StatementWriter::expand_placeholder(char letter) {
  const auto rank = std::max<std::int64_t>(1, std::ssize(shape_));
  switch (letter) {
    case 'a':
    case 'b': return write_operand(accept_any, "");
    case 'f':
    case 'g': return write_operand([](const Variable& v) { return is_float(v.dtype); }, "{float32;float64}");
    case 'h':
      return write_operand([](const Variable& v) { return is_float(v.dtype) && !is_half_precision(v.dtype); },
                           "{float32;float64}");
    case 'i':
    case 'j':
      return write_operand(holds_integers, "{int8;uint8;int16;uint16;int32;int32;uint32;int64;uint64}");
    case 'k':
    case 'l': return write_number_or_variable('a', patterns::literal, accept_any);
    case 'm': return write_number_or_variable('i', "{0;1;2;3;5;8;33;(-2)}", holds_integers);
    case 'c':
    case 'd': {
      const Variable* bool_variable =
          pick_variable([](const Variable& v) { return v.dtype == DType::boolean; });
      return bool_variable != nullptr && random_.draw_chance(50)
                 ? bool_variable->name
                 : expand_pattern(random_.choose(patterns::conditions));
    }
    case 'q': {
      const std::string name = write_operand(accept_any, "");
      return is_float(last_dtype_) ? "rint(fmin(fmax(" + name + ", -7), 7))" : "(" + name + " & 7)";
    }
    case 'o': return write_outer_variable(0);
    case 't': return write_outer_variable(1);
    case 'u': return write_outer_variable(2);
    case 'T': return std::string(name_of(random_.choose(all_dtypes)));
    case 'D': return std::string(name_of(last_dtype_));
    case 'W':
      if (size_of(last_dtype_) > 1 && random_.draw_chance(50))
        return std::format("float{}", 8 * size_of(last_dtype_));
      return std::string(name_of(integer_dtype(size_of(last_dtype_), random_.draw_chance(50))));
    case 'A': return write_axis_arguments(random_.draw_chance(50));
    case 'K': return write_axis_arguments(true);
    case 'x': return std::to_string(random_.draw_between(-rank, rank - 1));
    case 'p': return std::string(":, :, :, :, ", 3 * random_.draw_below(std::min<std::int64_t>(rank, 5)));
    case 'S': return write_subscript();
    default: return std::to_string(std::bit_width(static_cast<std::uint64_t>(shape_.product())));
  }
}

std::string StatementWriter::write_operand(const Filter& filter, std::string_view fallback_dtypes) {
  if (const Variable* variable = pick_variable(filter)) return variable->name;
  const std::string cast = expand_pattern(fallback_dtypes);
  const std::string text = cast + "(" + pick_variable(accept_any)->name + ")";
  last_dtype_ = *std::ranges::find(all_dtypes, cast, name_of);
  return text;
}

std::string StatementWriter::write_number_or_variable(char letter, std::string_view literal,
                                                      const Filter& filter) {
  for (const Variable& variable : variables_) {
    if (variable.weak && filter(variable) && random_.draw_chance(40))
      return *used_names_.insert(variable.name).first;
  }
  return random_.draw_chance(45) ? expand_pattern(literal) : expand_placeholder(letter);
}

/// If `rank` is 0, returns any variable unchanged. Otherwise indexes it, or adds axes, to give it that rank.
std::string StatementWriter::write_outer_variable(std::size_t rank) {
  Variable variable = random_.choose(variables_);
  if (variable.weak) variable = variables_[0];
  used_names_.insert(variable.name);
  if (rank == 0 || variable.shape.size() == rank) return variable.name;
  Names subscripts(rank - std::min(rank, variable.shape.size()), "None");
  for (std::size_t axis = rank; axis < variable.shape.size(); ++axis)
    subscripts.push_back(expand_pattern("{0;-1}"));
  return variable.name + "[" + join_names(subscripts) + "]";
}

std::string StatementWriter::write_axis_arguments(bool keepdims) {
  const std::int64_t kind = shape_.empty() ? 0 : random_.draw_below(100);
  std::string text;
  if (kind >= 85) {
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (random_.draw_chance(60)) text += std::to_string(axis) + ",";
    }
    text = ", axis=(" + text + ")";
  } else if (kind >= 20) {
    text = ", axis=" + (kind < 50 ? "-1" : expand_placeholder('x'));
  }
  return text + (keepdims ? ", keepdims=True" : "");
}

std::string StatementWriter::write_subscript() {
  Names parts;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    parts.push_back(expand_pattern("{:;:;:;:;::-1;::-1;1:;:-1;1:-1;::2;1::3;::-2;:1;0;-1;None, :}"));
  }
  parts.push_back(expand_pattern("{...;...;...;..., None}"));
  return join_names(parts);
}

/// Returns a variable that satisfies `filter` and broadcasts with `shape_`. Recent variables are more likely.
const Variable* StatementWriter::pick_variable(const Filter& filter) {
  std::vector<const Variable*> candidates;
  for (const std::vector<Variable>* group : {&variables_, &std::as_const(locals_)}) {
    for (const Variable& variable : *group) {
      const std::optional<Dims> broadcast_shape = ir::broadcast(shape_, variable.shape);
      if (!variable.weak && broadcast_shape && broadcast_shape->product() <= max_element_count_ &&
          filter(variable)) {
        candidates.push_back(&variable);
      }
    }
  }
  if (candidates.empty()) return nullptr;
  const bool is_first = used_names_.empty();
  const Variable* variable =
      random_.draw_chance(is_first ? 50 : 15) ? candidates.back() : random_.choose(candidates);
  shape_ = ir::broadcast(shape_, variable->shape).value();
  last_dtype_ = variable->dtype;
  if (std::ranges::count(locals_, variable->name, &Variable::name) == 0) used_names_.insert(variable->name);
  return variable;
}

}  // namespace fw::harness
