#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fusewise/kernel.hpp"

namespace fw::cli {

/// The arguments that all subcommands share.
struct FormulaArguments {
  std::optional<std::string> file;
  /// The formula's text, unless it comes from `file`, and then the inputs.
  std::vector<std::string> positional_arguments;
  Options options;
};

struct RunOptions {
  std::vector<std::string> outputs;
  bool check = false;
};

/// The listings to print instead of the report.
struct ExplainOptions {
  bool ir = false;
  std::vector<std::string> ir_after;
  bool llvm = false;
  bool assembly = false;
  bool dot = false;
};

void run_formula(const FormulaArguments& formula, const RunOptions& options);
void explain_formula(const FormulaArguments& formula, const ExplainOptions& options);

}  // namespace fw::cli
