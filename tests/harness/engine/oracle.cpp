#include "tests/harness/engine/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "frontend/functions/float_format.hpp"
#include "ir/shape.hpp"

namespace fw::harness {
namespace {

Elements read_broadcast(View array, const Dims& shape) {
  Dims strides = Dims::filled(shape.size() - array.shape.size(), 0);
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    strides.push_back(array.shape[axis] == 1 ? 0 : array.strides[axis]);
  }
  array.shape = shape;
  array.strides = strides;
  return read_elements(array);
}

bool is_within_tolerance(double actual, double expected, DType dtype, int ulps, double error_scale) {
  const int digits = frontend::FloatFormat::from_dtype(dtype).fraction_bits + 1;
  const int max_exponent = (1 << (8 * size_of(dtype) - digits - 1)) - 1;
  const long double overflow_threshold = std::ldexp(1.0L, max_exponent + 1);
  // A partial sum may overflow in one order and not in another.
  if (error_scale >= overflow_threshold) return true;
  if (std::isnan(actual) || std::isnan(expected) || actual == expected)
    return false;  // equal values differ in the sign of zero

  const auto clamp_to_finite = [&](long double value) {
    return std::clamp(value, -overflow_threshold, overflow_threshold);
  };
  const int exponent = std::clamp(std::ilogb(expected), 1 - max_exponent, max_exponent);
  return std::fabs(clamp_to_finite(actual) - clamp_to_finite(expected)) <=
         std::ldexp(static_cast<long double>(ulps), exponent + 1 - digits) +
             std::ldexp(error_scale, 1 - digits);
}

bool has_noncanonical_bools(const Input& input) {
  return input.values.dtype == DType::boolean &&
         std::ranges::any_of(read_elements(input.values), [](std::uint64_t byte) { return byte > 1; });
}

}  // namespace

Oracle::Oracle(const Case& test_case, Scope inputs)
    : values_(std::move(inputs)),
      has_noncanonical_bools_(std::ranges::any_of(test_case.inputs, has_noncanonical_bools)) {
  try {
    for (const Statement& statement : test_case.statements) evaluate_statement(statement);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::internal) throw Mismatch(error.what());
    error_kind_ = error.kind();
  }
  // A result may be an input, whose memory a call will overwrite.
  for (const Input& input : test_case.inputs) {
    if (!input.weak && std::ranges::count(test_case.results, input.name) > 0) {
      values_.define(Names{input.name}, {make_dense_copy(values_[input.name])});
    }
  }
}

void Oracle::evaluate_statement(const Statement& statement) {
  const Kernel kernel = statement.compile_kernel();
  const std::vector<Argument> arguments = values_.get_arguments(kernel);
  values_.define(statement.names, kernel.reference(arguments));
  if (statement.precision == Precision::exact) return;

  const std::string& name = statement.names[0];
  tolerances_[name].ulps = statement.ulps;
  if (!statement.error_scale.empty()) {
    const Kernel error_scale = compile("float64(" + statement.error_scale + ")");
    tolerances_[name].error_scale = error_scale.reference(values_.get_arguments(error_scale)).front();
  }
  if (statement.precision == Precision::sum) return;

  const std::vector<Array> compiled = kernel.call(arguments);
  if (statement.precision == Precision::math) require_equal(name, compiled[0]);
  tolerances_.erase(name);
  values_.define(statement.names, compiled);
  free_of_math_ = false;
}

void Oracle::require_equal(const std::string& name, const View& actual) const {
  const DType dtype = actual.dtype;
  const View reference = values_[name];
  const auto tolerance = tolerances_.find(name);
  const bool is_exact = tolerance == tolerances_.end();
  const Elements error_scale = !is_exact && tolerance->second.error_scale
                                   ? read_broadcast(*tolerance->second.error_scale, actual.shape)
                                   : Elements{};
  const Elements expected_elements = read_broadcast(reference, actual.shape);
  const Elements actual_elements = read_elements(actual);

  for (std::size_t index = 0; index < actual_elements.size(); ++index) {
    const std::uint64_t expected_bits =
        dtype == reference.dtype ? expected_elements[index]
                                 : convert_element(expected_elements[index], reference.dtype, dtype);
    if (actual_elements[index] == expected_bits) continue;
    const double actual_value = to_double(actual_elements[index], dtype);
    const double expected_value = to_double(expected_bits, dtype);
    if ((std::isnan(actual_value) && std::isnan(expected_value)) ||
        (dtype == DType::boolean && has_noncanonical_bools_ && actual_value == expected_value))
      continue;
    if (!is_exact &&
        is_within_tolerance(actual_value, expected_value, dtype, tolerance->second.ulps,
                            error_scale.empty() ? 0 : to_double(error_scale[index], DType::float64))) {
      continue;
    }
    throw Mismatch(std::format("element {} of {}, {} {}, is {}, expected {}", index, name, name_of(dtype),
                               ir::to_string(actual.shape), to_string(actual_elements[index], dtype),
                               to_string(expected_bits, dtype)));
  }
}

}  // namespace fw::harness
