#include <algorithm>
#include <utility>

#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"

namespace fw::frontend {
namespace {

std::string_view get_method_ufunc_name(const Invocation& call) {
  return call.name.substr(0, call.name.find('.'));
}

Value build_ufunc_reduce(const Invocation& call) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 6> reductions{{
      {"add", "sum"},
      {"multiply", "prod"},
      {"maximum", "max"},
      {"minimum", "min"},
      {"fmax", "nanmax"},
      {"fmin", "nanmin"},
  }};
  const std::string_view ufunc_name = get_method_ufunc_name(call);
  const auto entry = std::ranges::find(reductions, ufunc_name, [](const auto& pair) { return pair.first; });
  const std::string_view name = entry != reductions.end()    ? entry->second
                                : ufunc_name == "logical_or" ? "any"
                                                             : "all";
  std::vector<KeywordArgument> keywords;
  for (const std::string_view parameter : {"dtype", "initial", "where", "keepdims"}) {
    if (const Value value = call.find_argument(parameter); value.is_given())
      keywords.push_back({parameter, value});
  }
  // Unlike the methods of a Series, a ufunc does not skip NaN.
  return emit_named_call(
      call.emitter, name,
      {call[0].with_labels(nullptr), call.is_omitted(1) ? Value::from_integer(0) : call[1]}, keywords);
}

Value build_ufunc_outer(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value a = call.get_unpredicated(0);
  const Value b = emitter.to_term(call.get_unpredicated(1)).to_value();
  const Term rows =
      emitter.reshape(emitter.to_term(a), append_unit_axes(emitter.get_shape(a), emitter.get_rank(b)));
  return emit_named_call(emitter, get_method_ufunc_name(call), {rows.to_value(), b, call[2]});
}

constexpr unsigned ufunc_reduce_traits = trait::numpy | trait::shape_dependent | trait::accepts_masked;

constexpr std::array ufunc_method_functions{
    Function{"add.reduce multiply.reduce",
             "array, axis=0, dtype=None, *, initial=None, where=True, keepdims=False",
             ufunc_reduce_traits,
             build_ufunc_reduce,
             {},
             "`sum` or `prod`, by default along axis 0."},
    Function{"maximum.reduce minimum.reduce fmax.reduce fmin.reduce",
             "array, axis=0, *, initial=None, where=True, keepdims=False",
             ufunc_reduce_traits,
             build_ufunc_reduce,
             {},
             "`max`, `min`, `nanmax` or `nanmin`, by default along axis 0."},
    Function{"logical_and.reduce logical_or.reduce",
             "array, axis=0, *, where=True, keepdims=False",
             ufunc_reduce_traits,
             build_ufunc_reduce,
             {},
             "`all` or `any`, by default along axis 0."},
    Function{
        "add.outer subtract.outer multiply.outer divide.outer floor_divide.outer remainder.outer power.outer "
        "maximum.outer minimum.outer hypot.outer arctan2.outer equal.outer not_equal.outer less.outer "
        "less_equal.outer greater.outer greater_equal.outer logical_and.outer logical_or.outer "
        "logical_xor.outer bitwise_and.outer bitwise_or.outer bitwise_xor.outer",
        two_operands,
        trait::numpy | trait::shape_dependent,
        build_ufunc_outer,
        {},
        "The ufunc of each element of `x1` with each element of `x2`."},
};

}  // namespace

Section get_ufunc_method_section() { return {"Methods of ufuncs", ufunc_method_functions}; }

}  // namespace fw::frontend
