#include "frontend/prober.hpp"

#include "frontend/emitter.hpp"
#include "ir/accessors.hpp"

namespace fw::frontend {
namespace {

/// Each probe computes its values from the inputs, so time is quadratic in their number.
constexpr std::size_t max_probe_count = 64;

}  // namespace

std::vector<Value> Prober::probe_values(const ir::Values& values) {
  if (const auto answer = answers_.find(values); answer != answers_.end()) return answer->second;
  for (const ir::ValueId value : values) {
    if (!is_enabled || emitter_.get_builder().function()[value].region != ir::body_region)
      emitter_.throw_error(Error::Kind::type,
                           {"a shape cannot depend on a value that a loop computes; it must be a constant"});
  }
  if (answers_.size() == max_probe_count)
    emitter_.throw_error(Error::Kind::limit, {"a formula has at most 64 shapes that depend on its data"});
  if (used_argument_count_ + values.size() > arguments_.size()) throw ProbeRequest{values};
  const auto answer = std::span(arguments_).subspan(used_argument_count_, values.size());
  used_argument_count_ += values.size();
  return answers_[values] = {answer.begin(), answer.end()};
}

void Prober::set_result_length(ir::ValueId result, const Value& length) {
  length_arguments_[result] =
      ir::get_buffer_index(*emitter_.get_builder().function().get_producer(length.id));
}

std::optional<std::size_t> Prober::find_length_argument(ir::ValueId result) const {
  const auto found = length_arguments_.find(result);
  return found == length_arguments_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace fw::frontend
