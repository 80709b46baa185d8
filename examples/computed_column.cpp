// A computed column, as in a database: a user types the formula, and rows come in batches of any length.
#include <fusewise/fusewise.hpp>
#include <map>
#include <print>
#include <span>
#include <string>
#include <vector>

namespace {

using Table = std::map<std::string, std::vector<double>>;
constexpr std::size_t row_count = 100'000;

/// Throws `fw::Error` for an invalid formula.
std::vector<double> compute_column(const std::string& formula, const Table& table) {
  const fw::Kernel kernel = fw::compile(formula);
  std::vector<double> column(row_count);
  std::vector<fw::Argument> batch;
  for (std::size_t begin = 0, length = 0; begin < row_count; begin += length) {
    length = std::min(row_count - begin, 500 + begin % 1531);
    batch.clear();
    for (const std::string& name : kernel.input_names()) {
      batch.emplace_back(std::span(table.at(name)).subspan(begin, length));
    }
    // A new batch length reuses the compiled machine code.
    const fw::View output = std::span(column).subspan(begin, length);
    kernel.run(batch, {&output, 1});
  }
  return column;
}

}  // namespace

int main() {
  Table table;
  for (std::size_t row = 0; row < row_count; ++row) {
    table["price"].push_back(static_cast<double>(row % 100));
    table["quantity"].push_back(static_cast<double>(row % 13));
  }

  const std::vector<double> total =
      compute_column("price * quantity * where(quantity >= 10, 0.75, 1)", table);
  std::println("row 12 costs {:g}; {} loops were compiled", total[12], fw::statistics().compilations);

  try {
    compute_column("price * sqr(quantity)", table);
    return 1;
  } catch (const fw::Error& error) {
    std::println("a misspelled function name gives:\n{}", error.what());
  }
  return total[12] == 12 * 12 * 0.75 && total.back() == 99 * 3 ? 0 : 1;
}
