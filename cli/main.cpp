#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <map>
#include <print>
#include <system_error>

#include "cli/commands.hpp"
#include "fusewise/settings.hpp"

namespace {

using namespace fw::cli;

constexpr int failure_status = 1;
constexpr int usage_status = 2;

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& description,
                      FormulaArguments& formula) {
  static const std::map<std::string, fw::CpuLevel> cpu_levels{
      {"host", fw::CpuLevel::host}, {"avx2", fw::CpuLevel::avx2}, {"avx512", fw::CpuLevel::avx512}};
  CLI::App* command = app.add_subcommand(name, description);
  command
      ->add_option("arguments", formula.positional_arguments,
                   "The formula, then each input as name=file.npy or name=2.5")
      ->type_name("");
  command->add_option("-f,--file", formula.file, "Read the formula from a file")->type_name("FILE");
  command->add_option_function<int>("--threads", fw::set_threads, "The maximum thread count");
  command->add_flag_callback(
      "--no-fuse", [&formula] { formula.options.fuse = false; },
      "Compile every operation as a separate loop");
  command->add_flag("--fast-math", formula.options.fast_math,
                    "Allow fused multiply-add and multiplication by reciprocals");
  command->add_option("--disable", formula.options.disable, "Skip a pass; may be repeated")
      ->type_name("PASS")
      ->allow_extra_args(false);
  command
      ->add_option_function<std::string>(
          "--cpu", [&formula](const std::string& level) { formula.options.cpu = cpu_levels.at(level); },
          "The instruction set to generate code for")
      ->check(CLI::IsMember(cpu_levels));
  command->add_option("--max-turns", formula.options.max_turns,
                      "The iteration limit of one loop for one element");
  return command;
}

int execute_command(int argc, char** argv) {
  CLI::App app("Compiles NumPy formulas into fused, vectorised, threaded loops.", "fusewise");
  app.set_version_flag("--version", "fusewise " + std::string(fw::version()));
  app.require_subcommand(1);
  FormulaArguments formula;

  RunOptions run_options;
  CLI::App* run_command = add_command(app, "run", "Compute a formula on .npy files", formula);
  run_command
      ->add_option("-o,--output", run_options.outputs, "The output path of a result; one for each result")
      ->type_name("FILE")
      ->allow_extra_args(false);
  run_command->add_flag("--check", run_options.check,
                        "Also run the unfused reference; print the difference and times");

  ExplainOptions explain_options;
  CLI::App* explain_command =
      add_command(app, "explain", "Show what the compiler does with a formula", formula);
  explain_command->add_flag("--ir", explain_options.ir, "Print the final IR");
  explain_command
      ->add_option("--ir-after", explain_options.ir_after, "Print the IR after a pass, or after 'frontend'")
      ->type_name("PASS")
      ->allow_extra_args(false);
  explain_command->add_flag("--llvm", explain_options.llvm, "Print the LLVM IR");
  explain_command->add_flag("--assembly", explain_options.assembly, "Print the machine code");
  explain_command->add_flag("--dot", explain_options.dot, "Print a Graphviz drawing of the fused groups");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_status;
  }
  if (run_command->parsed()) {
    run_formula(formula, run_options);
  } else {
    explain_formula(formula, explain_options);
  }
  return 0;
}

/// Occupies each closed standard descriptor, so that no output file gets its number and receives messages.
void reserve_standard_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

void print_error(const char* message) {
  try {
    std::println(stderr, "fusewise: {}", message);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the exit status still reports it
  }
}

}  // namespace

int main(int argc, char** argv) {
  // Exceeding the file size limit is then a write error, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  reserve_standard_descriptors();
  try {
    return execute_command(argc, argv);
  } catch (const std::exception& error) {
    print_error(error.what());
    return failure_status;
  }
}
