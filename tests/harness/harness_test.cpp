#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

#include "fusewise/settings.hpp"
#include "tests/harness/engine/generate.hpp"
#include "tests/harness/engine/shrink.hpp"

// FUSEWISE_GRAPHS is the number of graphs, and FUSEWISE_SEED the first seed. FUSEWISE_SEED alone prints and
// runs only that graph. FUSEWISE_ONE_FORM=1 compiles one variant of each graph instead of four, for long
// runs.
namespace fw::harness {
namespace {

constexpr std::uint64_t default_graph_count = 600;

std::optional<std::uint64_t> read_environment_integer(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : std::optional(std::stoull(text));
}

/// Prints `messages` on a fatal signal during its lifetime, such as when generated code accesses a guard
/// page.
class CrashReporter {
 public:
  explicit CrashReporter(int worker_count) : messages(worker_count) {
    current = this;
    struct sigaction action{};
    action.sa_handler = handle_signal;
    for (std::size_t index = 0; index < signals.size(); ++index)
      sigaction(signals[index], &action, &previous_actions_[index]);
  }
  CrashReporter(const CrashReporter&) = delete;
  ~CrashReporter() { restore_handlers(); }

  std::vector<std::string> messages;

 private:
  static constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  static inline const CrashReporter* current = nullptr;  // a signal handler takes no user data

  /// On return the signal is raised again, and the previous handler receives it.
  static void handle_signal(int /*signal*/) {
    for (const std::string& message : current->messages)
      std::ignore = write(STDERR_FILENO, message.data(), message.size());
    current->restore_handlers();
  }

  void restore_handlers() const {
    for (std::size_t index = 0; index < signals.size(); ++index)
      sigaction(signals[index], &previous_actions_[index], nullptr);
  }

  std::array<struct sigaction, signals.size()> previous_actions_{};
};

struct RunStatistics {
  std::mutex mutex;
  std::map<std::string, int> graph_counts_by_pass;
  std::map<CheckResult::Outcome, std::uint64_t> outcome_counts;
  std::atomic<int> failure_count = 0;
};

void check_seed(std::uint64_t seed, RunStatistics& statistics, std::string& message) {
  const std::string label = "FUSEWISE_SEED=" + std::to_string(seed) + "\n";
  SCOPED_TRACE(label);
  message = "Crashed while generating: " + label;
  Case test_case;
  ASSERT_NO_THROW(test_case = generate_case(seed));
  message = "Crashed while running: " + label + test_case.describe();
  CheckOptions check_options{.pass_index = seed};
  if (read_environment_integer("FUSEWISE_ONE_FORM") == 1)
    check_options.only_variant =
        seed % 2 == 0 ? Variant{"fused"} : Variant{"for AVX2", {.cpu = CpuLevel::avx2}};
  const CheckResult check_result = check_case(test_case, check_options);
  if (check_result.failure) {
    ADD_FAILURE() << diagnose_failure(test_case, *check_result.failure, {});
    ++statistics.failure_count;
  }
  message.clear();
  const std::scoped_lock lock(statistics.mutex);
  ++statistics.outcome_counts[check_result.outcome];
  for (const std::string& pass : check_result.applied_passes) ++statistics.graph_counts_by_pass[pass];
}

/// Compilation dominates the time and is single-threaded, so several graphs are checked concurrently.
void check_seeds(std::uint64_t first_seed, std::uint64_t count, RunStatistics& statistics) {
  constexpr int max_failure_count = 10;
  constexpr int max_worker_count = 8;
  CrashReporter crash_reporter(std::min(get_threads(), max_worker_count));
  std::atomic<std::uint64_t> next_index = 0;
  std::vector<std::jthread> workers;
  workers.reserve(crash_reporter.messages.size());
  for (std::string& message : crash_reporter.messages) {
    workers.emplace_back([&] {
      for (std::uint64_t index = next_index++; index < count && statistics.failure_count < max_failure_count;
           index = next_index++) {
        check_seed(first_seed + index, statistics, message);
      }
    });
  }
}

TEST(GeneratedGraphs, AllVariantsMatchOracle) {
  const std::optional<std::uint64_t> first_seed = read_environment_integer("FUSEWISE_SEED");
  const std::uint64_t graph_count =
      read_environment_integer("FUSEWISE_GRAPHS").value_or(first_seed ? 1 : default_graph_count);
  if (graph_count == 1) std::cout << generate_case(first_seed.value_or(0)).describe();
  set_cache_limits({.kernels = 8192});  // unfused kernels recur
  RunStatistics statistics;
  check_seeds(first_seed.value_or(0), graph_count, statistics);
  std::cout << statistics.outcome_counts[CheckResult::Outcome::values] << " graphs returned values and "
            << statistics.outcome_counts[CheckResult::Outcome::error]
            << " raised an error. Graphs changed by each pass:";
  for (const auto& [pass, count] : statistics.graph_counts_by_pass) std::cout << " " << pass << " " << count;
  std::cout << "\n";

  if (graph_count < default_graph_count || HasFailure()) return;
  for (const std::string_view pass : optional_passes()) {
    EXPECT_GT(statistics.graph_counts_by_pass[std::string(pass)], 0) << pass << " changed no graph";
  }
  EXPECT_GT(statistics.outcome_counts[CheckResult::Outcome::values], graph_count * 9 / 10);
  EXPECT_GT(statistics.outcome_counts[CheckResult::Outcome::error], graph_count / 200);
}

TEST(Harness, DetectsAndShrinksInjectedBug) {
  // A maximum that drops NaN, as a bare `maxps` would.
  const auto replace_maximum_with_fmax = [](std::string text) {
    const std::size_t offset = text.find("maximum(");
    return offset == std::string::npos ? text : text.replace(offset, 7, "fmax");
  };
  const CheckOptions check_options{.only_variant = Variant{"fused"}, .inject_bug = replace_maximum_with_fmax};
  for (std::uint64_t seed = 0; seed < default_graph_count; ++seed) {
    const Case test_case = generate_case(seed);
    if (test_case.statements.size() < 3 ||
        replace_maximum_with_fmax(test_case.get_formula()) == test_case.get_formula())
      continue;
    if (!check_case(test_case, check_options).failure) continue;
    const Case shrunk_case = shrink_case(test_case, check_options);
    ASSERT_EQ(shrunk_case.statements.size(), 1) << shrunk_case.describe();
    EXPECT_THAT(shrunk_case.get_formula(), testing::HasSubstr("maximum("));
    EXPECT_TRUE(check_case(shrunk_case, check_options).failure);
    EXPECT_FALSE(check_case(shrunk_case, {}).failure);
    return;
  }
  FAIL() << "no graph exposed the injected bug";
}

TEST(Harness, DetectsWriteBetweenElements) {
  GuardedArray memory(DType::int16, {3}, {.steps = {2, 1, 1}});
  memory.save();
  write_elements(memory.get_view(), {1, 2, 3});
  static_cast<char*>(memory.get_view().data)[6] = 0;
  memory.restore(memory.get_view());
  EXPECT_EQ(memory.restore_all(), 6);
  EXPECT_EQ(memory.restore_all(), std::nullopt);
}

TEST(Harness, PlacesArraysAdjacentToGuardPages) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const GuardedArray last(DType::uint8, {5}, {.ends_at_guard_page = true});
  const GuardedArray first(DType::uint8, {5}, {.ends_at_guard_page = false});
  EXPECT_DEATH(static_cast<volatile char*>(last.get_view().data)[5] = 0, "");
  EXPECT_DEATH(static_cast<volatile char*>(first.get_view().data)[-1] = 0, "");
}

}  // namespace
}  // namespace fw::harness
