#include "cli/commands.hpp"

#include <deque>
#include <format>
#include <ranges>

#include "cli/check.hpp"
#include "cli/files.hpp"
#include "cli/inputs.hpp"
#include "cli/output_file.hpp"
#include "cli/signals.hpp"

namespace fw::cli {
namespace {

Kernel compile_formula(const FormulaArguments& formula) {
  // Above the parser's length limit, so that an unbounded stream is rejected as too long.
  constexpr std::size_t max_source_bytes = 4 << 20;
  if (formula.file) return compile(read_file(*formula.file, max_source_bytes).bytes, formula.options);
  if (formula.positional_arguments.empty()) throw Error(Error::Kind::type, "give a formula, or -f FILE");
  return compile(formula.positional_arguments.front(), formula.options);
}

Inputs load_inputs(const Kernel& kernel, const FormulaArguments& formula) {
  return {kernel, std::span(formula.positional_arguments).subspan(formula.file ? 0 : 1)};
}

/// Once one file has changed the others must too, so an error in one does not stop the rest.
void commit_files(std::deque<OutputFile>& files) {
  for (OutputFile& file : files) file.reserve_space();
  std::string messages;
  for (OutputFile& file : files) {
    try {
      file.commit_file();
    } catch (const Error& error) {
      messages += std::format("{}{}", messages.empty() ? "" : "\n", error.what());
    }
  }
  if (!messages.empty()) throw Error(Error::Kind::io, messages);
}

/// The commit comes last, so an error or a signal at any earlier point changes no file.
void run_to_files(const Kernel& kernel, std::span<const Argument> arguments, const RunOptions& options) {
  const std::vector<std::string>& paths = options.outputs;
  const Call call = kernel.bind(arguments);
  if (paths.size() != call.result_count()) {
    throw Error(Error::Kind::type,
                std::format("give one -o for each result: the formula has {}, and there are {}",
                            call.result_count(), paths.size()));
  }
  SignalGuard signals;
  std::deque<OutputFile> files;
  std::vector<Array> results;
  for (const auto [index, path] : std::views::enumerate(paths)) {
    const OutputFile& file = files.emplace_back(path, make_npy_header(call.result(index)), signals);
    for (const auto [other, other_path] : std::views::zip(files, paths) | std::views::take(index)) {
      if (!file.conflicts_with(other)) continue;
      throw Error(Error::Kind::io,
                  std::format("two results would be written to one file, as {} and {}", other_path, path));
    }
    results.push_back(file.get_array());
  }
  kernel.run(arguments, std::vector<View>(results.begin(), results.end()));
  const std::string report = options.check ? check_results(kernel, arguments, results) : "";
  // Streams come after the files, since writing to them cannot be undone.
  for (const bool is_stream : {false, true}) {
    for (OutputFile& file : files) {
      if (file.is_stream() == is_stream) file.write_contents();
    }
  }
  print_text(report);
  signals.begin_commit();
  commit_files(files);
}

}  // namespace

void run_formula(const FormulaArguments& formula, const RunOptions& options) {
  const Kernel kernel = compile_formula(formula);
  const Inputs inputs = load_inputs(kernel, formula);
  if (options.check && options.outputs.empty()) {
    print_text(check_results(kernel, inputs.arguments(), kernel.call(inputs.arguments())));
  } else {
    run_to_files(kernel, inputs.arguments(), options);
  }
}

void explain_formula(const FormulaArguments& formula, const ExplainOptions& options) {
  const Kernel kernel = compile_formula(formula);
  const Inputs inputs = load_inputs(kernel, formula);
  const Report report = kernel.explain(inputs.arguments());
  std::string text;
  for (const std::string& pass : options.ir_after) text += report.ir(pass);
  if (options.ir) text += report.ir();
  if (options.llvm) text += report.llvm();
  if (options.assembly) text += report.assembly();
  if (options.dot) text += report.dot();
  const bool has_listing =
      options.ir || !options.ir_after.empty() || options.llvm || options.assembly || options.dot;
  print_text(has_listing ? text : report.text());
}

}  // namespace fw::cli
