// Compiles a formula and calls it on vectors.
#include <algorithm>
#include <fusewise/fusewise.hpp>
#include <print>
#include <vector>

int main() {
  const fw::Kernel layer = fw::compile("y = x * w + b\nreturn where(y > 0, y, 0)");
  const std::vector<float> x{1, 2, 3, 4};
  const std::vector<float> w{1, -1, 2, -2};

  const fw::Array y = layer(x, w, 0.5).front();

  for (const float value : y.values<float>()) std::println("{:g}", value);
  return std::ranges::equal(y.values<float>(), std::vector<float>{1.5, 0, 6.5, 0}) ? 0 : 1;
}
