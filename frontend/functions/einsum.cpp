// Parses the subscripts of `einsum`. A letter's label is its code, and the k-th axis from the end of an
// ellipsis has the label -k.
#include <algorithm>
#include <string>

#include "frontend/functions/contraction.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

constexpr std::string_view einsum_ellipsis = "...";
/// The parameters are `subscripts`, the operands, `dtype` and `optimize`.
constexpr std::size_t einsum_option_count = 2;

[[noreturn]] void reject_subscripts(Emitter& emitter, std::string_view subscripts, std::string_view reason) {
  emitter.throw_error(Error::Kind::value, {"the `einsum` subscripts '", subscripts, "' ", reason});
}

/// Returns the labels of one operand or of the result, with `ellipsis_rank` axes for an ellipsis.
Dims parse_einsum_labels(Emitter& emitter, std::string_view subscripts, std::int64_t ellipsis_rank) {
  const std::size_t ellipsis_position = subscripts.find(einsum_ellipsis);
  Dims labels;
  for (std::size_t position = 0; position < subscripts.size(); ++position) {
    const char letter = subscripts[position];
    if (position == ellipsis_position) {
      for (std::int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      position += einsum_ellipsis.size() - 1;
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      labels.push_back(letter);
    } else if (letter != ' ') {
      reject_subscripts(emitter, subscripts, "may contain only letters and one `...`");
    }
  }
  return labels;
}

Contraction::Factor label_einsum_operand(Term values, std::string_view subscripts) {
  Emitter& emitter = *values.emitter;
  const ir::Shape shape = get_term_shape(values);
  const std::int64_t letter_count = std::ssize(parse_einsum_labels(emitter, subscripts, 0));
  const Dims labels = parse_einsum_labels(emitter, subscripts, std::ssize(shape) - letter_count);
  if (labels.size() != shape.size())
    reject_subscripts(emitter, subscripts, "do not match an operand of shape " + ir::to_string(shape));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[std::ranges::find(labels, labels[axis]) - labels.begin()] != shape[axis])
      reject_subscripts(emitter, subscripts,
                        "repeat a letter for different extents of " + ir::to_string(shape));
  }
  return {values, labels};
}

/// Without `->`, the result has the axes of the ellipsis, and then the letters that occur once, in order.
Dims infer_result_labels(std::vector<std::int64_t> operand_labels) {
  std::ranges::sort(operand_labels);
  Dims labels;
  for (const std::int64_t label : operand_labels) {
    if (label < 0 ? !std::ranges::contains(labels, label) : std::ranges::count(operand_labels, label) == 1)
      labels.push_back(label);
  }
  return labels;
}

Dims parse_result_labels(Emitter& emitter, std::string_view subscripts,
                         std::span<const std::int64_t> operand_labels) {
  const std::int64_t ellipsis_rank =
      -std::ranges::fold_left(operand_labels, std::int64_t{0}, std::ranges::min);
  if (ellipsis_rank > 0 && !subscripts.contains(einsum_ellipsis))
    reject_subscripts(emitter, subscripts, "of the result need `...` for the operands' other axes");
  const Dims labels = parse_einsum_labels(emitter, subscripts, ellipsis_rank);
  for (const std::int64_t label : labels) {
    if (std::ranges::count(labels, label) > 1 || !std::ranges::contains(operand_labels, label))
      reject_subscripts(emitter, subscripts, "of the result must be distinct letters of the operands");
  }
  return labels;
}

void require_safe_einsum_cast(const Invocation& call, DType from, DType to) {
  Promotion promotion;
  promotion.add_operand(from, false);
  promotion.add_operand(to, false);
  if (promotion.get_dtype() == to) return;
  call.emitter.throw_error(Error::Kind::type, {"`einsum` cannot cast ", name_of(from), " to ", name_of(to),
                                               " safely; use `astype` first"});
}

}  // namespace

Value build_einsum(const Invocation& call) {
  Emitter& emitter = call.emitter;
  if (call[0].is_numeric())
    emitter.throw_error(Error::Kind::unsupported,
                        {"`einsum` needs its subscripts as a string, not as lists"});
  const std::string_view subscripts = call.get_string(0, "");
  const std::size_t arrow_position = subscripts.find("->");
  const std::string operand_subscripts = std::string(subscripts.substr(0, arrow_position)) + ',';
  const std::size_t dtype_parameter = call.arguments.size() - einsum_option_count;
  const auto operand_count =
      std::ranges::count_if(call.arguments.subspan(1, dtype_parameter - 1), &Value::is_given);
  if (std::ranges::count(operand_subscripts, ',') != operand_count)
    reject_subscripts(emitter, subscripts, "do not match the " + to_string(operand_count) + " operands");

  Contraction contraction;
  std::vector<std::int64_t> operand_labels;
  for (std::string_view rest = operand_subscripts; !rest.empty(); rest.remove_prefix(rest.find(',') + 1)) {
    const Term values = get_factor_argument(call, contraction.factors.size() + 1);
    contraction.factors.push_back(label_einsum_operand(values, rest.substr(0, rest.find(','))));
    operand_labels.append_range(contraction.factors.back().labels);
  }
  contraction.result_labels =
      arrow_position == std::string_view::npos
          ? infer_result_labels(operand_labels)
          : parse_result_labels(emitter, subscripts.substr(arrow_position + 2), operand_labels);

  const auto is_kept = [&](std::int64_t label) {
    return std::ranges::contains(contraction.result_labels, label);
  };
  if (operand_count == 1 && std::ranges::all_of(operand_labels, is_kept)) {
    // NumPy returns a view, and ignores `dtype`.
    Value view = align_factor(contraction.factors.front(), contraction.result_labels).to_value();
    if (!operand_labels.empty()) view.storage = call[1].storage;
    return view;
  }
  const std::optional<DType> dtype = call.get_dtype_argument(dtype_parameter);
  for (const Contraction::Factor& factor : contraction.factors) {
    if (dtype) require_safe_einsum_cast(call, factor.values.get_dtype(), *dtype);
  }
  return emit_contraction(call, contraction, dtype).to_value();
}

}  // namespace fw::frontend
