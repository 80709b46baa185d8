// Every public C++ header must work under -std=c++20.
#include <fusewise/axes.hpp>
#include <fusewise/chunked.hpp>
#include <fusewise/fusewise.hpp>
#include <vector>

static_assert(fw::dtype_of<_Float16>() == fw::DType::float16);

int main() {
  const std::vector<float> matrix{1, 2, 3, 4};
  std::vector<float> column(2);
  const fw::Expr x = fw::input("x");
  fw::compile({x(fw::slice(), 1) * fw::input("scale")}).run({fw::View(matrix.data(), {2, 2}), 0.5}, {column});
  return column == std::vector<float>{1, 2} ? 0 : 1;
}
