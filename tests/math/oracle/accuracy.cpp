#include "tests/math/oracle/accuracy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <limits>
#include <random>

#include "tests/math/oracle/mpfr_number.hpp"

namespace fw::oracle {
namespace {

template <class T>
using Limits = std::numeric_limits<T>;
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// Returns the exact value rounded to 64 bits, which resolves 1/2048 of a float64 ULP.
long double compute_exact(const MathFunctionSpec& spec, double x, double y) {
  MpfrNumber result;
  spec.exact(result.get(), MpfrNumber(x).get(), MpfrNumber(y).get());
  return mpfr_get_ld(result.get(), MPFR_RNDN);
}

template <class T, class Wide>
double compute_ulp_error(T result, Wide expected, double min_error_scale) {
  constexpr double infinite_error = Limits<double>::infinity();
  if (std::isnan(expected) || std::isnan(result))
    return std::isnan(expected) && std::isnan(result) ? 0 : infinite_error;
  const bool same_sign = std::signbit(expected) == std::signbit(result);
  if (std::isinf(expected) || (expected == 0 && min_error_scale == 0))
    return result == expected && same_sign ? 0 : infinite_error;
  // Infinity is treated as the successor of the largest finite float.
  const Wide overflow_threshold = 4 / static_cast<Wide>(Limits<T>::min());
  const Wide distance = std::abs(std::clamp<Wide>(result, -overflow_threshold, overflow_threshold) -
                                 std::clamp(expected, -overflow_threshold, overflow_threshold));
  if (distance == 0) return 0;
  const Wide scale = std::clamp<Wide>(std::max<Wide>(std::abs(expected), min_error_scale), Limits<T>::min(),
                                      Limits<T>::max());
  return static_cast<double>(std::scalbn(distance, Limits<T>::digits - 1 - std::ilogb(scale)));
}

template <class T>
class Sampler {
 public:
  Sampler(const MathFunctionSpec& spec, std::uint64_t seed) : spec_(spec), random_(seed) {}

  T draw_point() {
    switch (random_() % 8) {
      case 0: return std::bit_cast<T>(static_cast<Bits<T>>(random_()));
      case 1: return static_cast<T>(draw_signed_unit() * std::exp2(Limits<T>::digits * draw_signed_unit()));
      case 2: return static_cast<T>(draw_signed_unit() * draw_critical_magnitude());
      case 3: return draw_near(draw_critical_magnitude(), Limits<T>::digits);
      case 4: return draw_near(draw_critical_magnitude(), 6);
      default:
        return static_cast<T>(
            std::lerp(spec_.typical_range.low, spec_.typical_range.high, std::abs(draw_signed_unit())));
    }
  }

  T draw_second_argument(T x) {
    if (spec_.make_hard_second_argument == nullptr || random_() % 2 == 0) return draw_point();
    const double y = spec_.make_hard_second_argument(x, draw_signed_unit(), Limits<T>::max_exponent);
    return static_cast<T>(random_() % 8 == 0 ? std::round(y) : y);
  }

 private:
  double draw_signed_unit() { return static_cast<double>(static_cast<std::int64_t>(random_())) * 0x1p-63; }
  double draw_critical_magnitude() {
    return spec_.critical_magnitudes[random_() % spec_.critical_magnitudes.size()];
  }

  T draw_near(double magnitude, int digits) {
    const double offset = std::ldexp(draw_signed_unit(), -static_cast<int>(random_() % digits));
    const double point = std::fma(magnitude, offset, magnitude);
    return static_cast<T>(random_() % 3 == 0 ? -point : point);
  }

  const MathFunctionSpec& spec_;
  std::mt19937_64 random_;
};

}  // namespace

template <class T>
Points<T> make_special_points(int arity) {
  std::vector<T> values{0,
                        Limits<T>::denorm_min(),
                        Limits<T>::min(),
                        Limits<T>::epsilon(),
                        0.5,
                        1,
                        2,
                        2.5,
                        3,
                        17,
                        1001,
                        2 / Limits<T>::epsilon() - 1,
                        Limits<T>::max(),
                        Limits<T>::infinity(),
                        Limits<T>::quiet_NaN()};
  values.push_back(std::nextafter(T{1}, T{0}));
  values.push_back(std::nextafter(T{1}, T{2}));
  Points<T> points;
  for (const T x : values) {
    for (const T y : std::span(values).first(arity == 1 ? 1 : values.size())) {
      points.x.insert(points.x.end(), {x, x, -x, -x});
      points.y.insert(points.y.end(), {y, -y, y, -y});
    }
  }
  return points;
}

template <class T>
Points<T> sample_points(const MathFunctionSpec& spec, std::size_t count, std::uint64_t seed) {
  Sampler<T> sampler(spec, seed);
  Points<T> points;
  while (points.x.size() < count) {
    points.x.push_back(sampler.draw_point());
    points.y.push_back(spec.arity == 2 ? sampler.draw_second_argument(points.x.back()) : 0);
  }
  return points;
}

template <class T>
std::vector<T> run_kernel(const Kernel& kernel, const Points<T>& points) {
  std::vector<Argument> arguments;
  for (const std::string& name : kernel.input_names())
    arguments.emplace_back(name == "x" ? points.x : points.y);
  const Array result = kernel.call(arguments).front();
  return {result.values<T>().begin(), result.values<T>().end()};
}

std::string MaxError::to_string() const {
  std::array<char, 160> line{};
  std::snprintf(line.data(), line.size(), "%.3f ULP at x = %.17g, y = %.17g, result = %.17g", ulp, x, y,
                result);
  return line.data();
}

template <class T>
MaxError find_max_error(const MathFunctionSpec& spec, const Points<T>& points, const std::vector<T>& results,
                        ReferenceMode reference_mode, MaxError max_error) {
  for (std::size_t index = 0; index < results.size(); ++index) {
    const T x = points.x[index];
    const T y = points.y[index];
    const T result = results[index];
    const double scale = spec.min_error_scale != nullptr ? spec.min_error_scale(x, y) : 0;
    const auto is_within_max_error = [&](auto estimate) {
      // The first test suffices for most points, since a ULP is at least half an epsilon.
      return std::abs(result - estimate) < std::abs(estimate) * max_error.ulp * (Limits<T>::epsilon() / 2) ||
             compute_ulp_error(result, estimate, scale) <= max_error.ulp;
    };
    if (reference_mode == ReferenceMode::filtered &&
        (sizeof(T) == 4 ? is_within_max_error(spec.estimate_for_float32(x, y))
                        : is_within_max_error(spec.estimate_for_float64(x, y)))) {
      continue;
    }
    const double ulp = compute_ulp_error(result, compute_exact(spec, x, y), scale);
    if (ulp > max_error.ulp) max_error = {ulp, x, y, result};
  }
  return max_error;
}

#define INSTANTIATE(T)                                                                               \
  template Points<T> make_special_points(int);                                                       \
  template Points<T> sample_points(const MathFunctionSpec&, std::size_t, std::uint64_t);             \
  template std::vector<T> run_kernel(const Kernel&, const Points<T>&);                               \
  template MaxError find_max_error(const MathFunctionSpec&, const Points<T>&, const std::vector<T>&, \
                                   ReferenceMode, MaxError);
INSTANTIATE(float)
INSTANTIATE(double)
#undef INSTANTIATE

}  // namespace fw::oracle
