#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fusewise/kernel.hpp"

namespace fw::cli {

/// A kernel's arguments, from command-line arguments of the form `name=file.npy` and `name=2.5`.
class Inputs {
 public:
  Inputs(const Kernel& kernel, std::span<const std::string> bindings);

  [[nodiscard]] std::span<const Argument> arguments() const { return arguments_; }

 private:
  Argument load_array(const std::string& path);

  std::vector<Argument> arguments_;
  std::vector<std::shared_ptr<void>> files_;
};

}  // namespace fw::cli
