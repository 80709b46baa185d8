// Replaces the operations on complex values by operations on their components. Inputs, results, tables and
// updated arrays stay interleaved, so that they need no copy.
//
//   %w = mul %z, %z : c128[8]    =>    %x = real %z : f64[8]
//                                      %y = imag %z : f64[8]
//                                      %w = complex (fma %x, %x, -(%y * %y)), (fma %x, %y, %y * %x) : c128[8]
#include <algorithm>
#include <bit>
#include <format>
#include <functional>

#include "rewrites/complex/arithmetic.hpp"
#include "rewrites/complex/complex_splitter.hpp"
#include "rewrites/complex/passes.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

struct ComplexFold {
  Opcode code;
  double real_identity;
  double imag_identity;
};

/// Returns the step of a reduction that mixes the components of its terms.
std::optional<ComplexFold> find_complex_fold(Opcode reduction) {
  using math::infinity;
  using math::not_a_number;
  switch (reduction) {
    case Opcode::reduce_prod: return ComplexFold{Opcode::mul, 1, 0};
    case Opcode::reduce_min: return ComplexFold{Opcode::min, infinity, infinity};
    case Opcode::reduce_max: return ComplexFold{Opcode::max, -infinity, -infinity};
    case Opcode::reduce_fmin: return ComplexFold{Opcode::fmin, not_a_number, not_a_number};
    case Opcode::reduce_fmax: return ComplexFold{Opcode::fmax, not_a_number, not_a_number};
    default: return std::nullopt;
  }
}

class ComplexExpander : ComplexSplitter {
 public:
  ComplexExpander(const Function& graph, const ComplexErrorFactory& make_error)
      : ComplexSplitter(graph, Hoisting::on), make_error_(make_error) {}

  Function build() {
    inline_region(body_region);
    return builder().finish(get_all_interleaved(old().body().yields));
  }

 private:
  void rewrite(const Op& op) override {
    if (!has_complex_value(op)) {
      if (!rewrite_magnitude_use(op)) clone(op);
    } else if (!split_data_movement(op) && !expand_array_op(op) && !expand_elementwise_op(op)) {
      throw make_error_(op.source_offset,
                        std::format("`{}` is not supported for complex numbers", get_op_info(op.code).name));
    }
  }

  Values get_all_interleaved(const Values& old_values) {
    Values values;
    for (const ValueId value : old_values) values.push_back(get_interleaved(value));
    return values;
  }

  void clone_interleaved(const Op& op) {
    map(op.result(),
        builder().emit(op.code, get_all_interleaved(op.operands), old().type(op.result()), op.attributes));
  }

  /// The carried arrays stay interleaved, so that the loop can update them in place.
  void expand_time_loop(const Op& op) {
    const auto get_types = [&](const Values& values) {
      std::vector<Type> types;
      for (const ValueId value : values) types.push_back(old().type(value));
      return types;
    };
    const Region& body = old()[op.regions[0]];
    map(body.arguments, builder().open(get_types(body.arguments)));
    inline_region(op.regions[0]);
    const RegionId region = builder().close(get_all_interleaved(body.yields));
    builder().inherit_origin(op);
    const OpId id = builder().create(op.code, get_all_interleaved(op.operands), get_types(op.results),
                                     op.attributes, {region});
    map(op.results, builder().function()[id].results);
  }

  bool expand_array_op(const Op& op) {
    switch (op.code) {
      case Opcode::input:
      case Opcode::constant:
      case Opcode::insert:
      case Opcode::reshape:
      case Opcode::gather: clone_interleaved(op); return true;
      case Opcode::view: expand_view(op); return true;
      case Opcode::repeat: expand_time_loop(op); return true;
      case Opcode::scatter:
        if (get_combining_opcode(op) != Opcode::copy && get_combining_opcode(op) != Opcode::add) return false;
        [[fallthrough]];
      case Opcode::compact:
      case Opcode::reduce_sum: split_componentwise(op); return true;
      default: break;
    }
    const std::optional<ComplexFold> fold = find_complex_fold(op.code);
    if (fold) expand_fold(op, *fold);
    return fold.has_value();
  }

  void expand_view(const Op& op) {
    const ViewMap view = ViewMap::decode(op.attributes, old().shape(op.result()));
    const ValueId source = op.operands[0];
    if (!is_split(source)) return map(op.result(), builder().view(get_mapped(source), view));
    const auto apply_view = [&](Term component) {
      if (component.get_shape().empty()) return component;
      return make_term(builder().view(broadcast_to(component, old().shape(source)).get_value(), view));
    };
    const auto [real, imag] = get_components(source);
    set_components(op.result(), {apply_view(real), apply_view(imag)});
  }

  /// A reduction has one accumulator, so this one is the last element of a scan along each axis.
  void expand_fold(const Op& op, const ComplexFold& fold) {
    ComplexTerm terms = get_full_components(op.operands[0]);
    Type type = terms.real.get_type();
    const Values identity{builder().real(type.dtype, fold.real_identity),
                          builder().real(type.dtype, fold.imag_identity)};
    Attributes axes(std::from_range, get_reduced_axes(op));
    std::ranges::sort(axes, std::greater());
    for (const std::int64_t axis : axes) {
      if (type.shape[axis] == 1) continue;
      const Values previous = builder().open(std::array{type, type});
      const ComplexTerm next =
          *expand_complex_binary(fold.code, {make_term(previous[0]), make_term(previous[1])}, terms);
      const Values scanned =
          builder().scan(identity, builder().close({next.real.get_value(), next.imag.get_value()}), axis);
      ViewMap last = ViewMap::identity(type.shape);
      last.start[axis] = type.shape[axis] - 1;
      last.shape[axis] = type.shape[axis] = 1;
      terms = {make_term(builder().view(scanned[0], last)), make_term(builder().view(scanned[1], last))};
    }
    set_components(op.result(), terms);
  }

  bool expand_elementwise_op(const Op& op) {
    if (!is_elementwise(op.code) || !is_complex(old().dtype(op.operands.front()))) return false;
    const DType dtype = old().dtype(op.result());
    const ComplexTerm first = get_components(op.operands.front());
    std::optional<ComplexTerm> result;
    if (get_op_info(op.code).kind == OpKind::comparison) {
      set_real(op.result(), compare_complex(op.code, first, get_components(op.operands.back())));
      return true;
    }
    if (op.code == Opcode::bitcast && dtype == old().dtype(op.operands.front())) {
      result = first;
    } else if (op.code == Opcode::cast && is_complex(dtype)) {
      result = {make_term(cast(first.real, get_component_dtype(dtype)).get_value()),
                make_term(cast(first.imag, get_component_dtype(dtype)).get_value())};
    } else if (op.operands.size() == 1) {
      result = expand_complex_unary(op.code, first);
    } else {
      result = expand_complex_binary(op.code, first, get_components(op.operands.back()));
    }
    if (result) set_components(op.result(), *result);
    return result.has_value();
  }

  /// Returns the square of `value` if that is the absolute value of a complex number.
  std::optional<Term> match_squared_magnitude(ValueId value) {
    const Op* length = old().get_producer(value, Opcode::hypot);
    if (length == nullptr) return std::nullopt;
    const Op* real = old().get_producer(length->operands[0], Opcode::real);
    const Op* imag = old().get_producer(length->operands[1], Opcode::imag);
    if (real == nullptr || imag == nullptr || real->operands != imag->operands) return std::nullopt;
    return emit_squared_magnitude(get_components(real->operands[0]));
  }

  /// Removes the square root from `abs(z) ** 2`, and from a comparison of `abs(z)` with a constant.
  bool rewrite_magnitude_use(const Op& op) {
    if (op.code == Opcode::mul && op.operands[0] == op.operands[1]) {
      const std::optional<Term> square = match_squared_magnitude(op.operands[0]);
      if (square) set_real(op.result(), *square);
      return square.has_value();
    }
    if (op.code != Opcode::lt && op.code != Opcode::le) return false;
    const bool is_upper_limit = old().constant_bits(op.operands[1]).has_value();
    const std::optional<std::uint64_t> bits = old().constant_bits(op.operands[is_upper_limit ? 1 : 0]);
    const std::optional<Term> square =
        bits ? match_squared_magnitude(op.operands[is_upper_limit ? 0 : 1]) : std::nullopt;
    if (!square) return false;
    const double limit = square->get_dtype() == DType::float32
                             ? std::bit_cast<float>(static_cast<std::uint32_t>(*bits))
                             : std::bit_cast<double>(*bits);
    const std::optional<double> squared_limit =
        find_squared_limit(square->get_dtype(), limit, is_upper_limit == (op.code == Opcode::le));
    if (!squared_limit) return false;
    set_real(op.result(), is_upper_limit ? *square <= *squared_limit : *square > *squared_limit);
    return true;
  }

  const ComplexErrorFactory& make_error_;
};

}  // namespace

void expand_complex(Function& graph, const ComplexErrorFactory& make_error) {
  if (std::ranges::none_of(graph.values, [](const Value& value) { return is_complex(value.type.dtype); }))
    return;
  graph = ComplexExpander(graph, make_error).build();
  remove_dead_code(graph);
}

}  // namespace fw::rewrites
