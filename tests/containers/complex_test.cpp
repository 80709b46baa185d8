#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <vector>

#include "fusewise/fusewise.hpp"

namespace {

using namespace std::complex_literals;
using testing::ElementsAre;

TEST(ComplexNumbers, AreElementsAndWeakArguments) {
  const std::vector<std::complex<float>> z{{1, 2}, {-3, 0.5}};
  const fw::Array result = fw::compile("z * k + 1j").call({z, 2.0i}).front();
  EXPECT_THAT(result.values<std::complex<float>>(), ElementsAre(-4.0F + 3.0if, -1.0F - 5.0if));
}

TEST(ComplexNumbers, AreLiteralsOfExpressions) {
  const std::vector<std::complex<double>> z{{1, 2}};
  const fw::Expr root = sqrt(fw::Expr(std::complex(-4.0, -0.0)));
  const std::vector<fw::Array> results = fw::compile({conj(fw::input("z")) * 1.0i, imag(root)}).call({z});
  EXPECT_THAT(results[0].values<std::complex<double>>(), ElementsAre(2.0 + 1.0i));
  EXPECT_THAT(results[1].values<double>(), ElementsAre(-2));
}

TEST(ComplexNumbers, ReferenceAgreesWithGeneratedCode) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::array components{0.0, -0.0, 0.5, -2.0, 3.0, infinity, -infinity, std::nan("")};
  std::vector<std::complex<double>> z;
  for (const double real : components) {
    for (const double imag : components) z.emplace_back(real, imag);
  }
  for (const char* source :
       {"z / z[:, None]", "z ** z[:, None]", "stack([sqrt(z), exp(z), log(z), cos(z), tan(z)])",
        "stack([sinh(z), arcsin(z), arccosh(z), arctanh(z)])",
        "y = z.copy(); y[1:] = z[:-1] * 2j; return y.reshape(8, 8).T.ravel()[[5, 18, 27]]",
        "np.divide.accumulate(z[18:21]) + z[18:21].prod() + z[18:21].max()"}) {
    const fw::Kernel kernel = fw::compile(source);
    const fw::Array actual = kernel.call({z}).front();
    const fw::Array expected = kernel.reference({z}).front();
    const fw::Kernel count_differences = fw::compile(
        "def count(a, b): return count_nonzero(~isclose(a, b, 1e-14, 0, True) & ~(isinf(a) & isinf(b)))");
    EXPECT_THAT(count_differences.reference({actual, expected}).front().values<std::int64_t>(),
                ElementsAre(0))
        << source;
  }
}

}  // namespace
