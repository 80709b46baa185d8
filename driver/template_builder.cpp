// Builds a plan template by full planning at the corners of a range of shapes, and by interpolating.
//
// The template is valid between the corners if these all have one structure:
//
// - The formula has affine shapes and no position is clamped, so each extent, offset and stride is a
// polynomial
//   in the symbols. Its degree in a symbol is at most the number of axes of one value that vary with it.
// - An equality of such polynomials that holds at all points of the grid holds everywhere. So no shape error
//   appears inside the range, and the plan relies on no coincidence. Missing one costs only speed.
// - The same holds for divisibility by a power of two, as the nodes are chosen.
// - Other decisions compare sums and products of extents with thresholds, and agree inside the range if they
//   agree at its corners. The blocks of a sum are the exception, and `ResizablePlan` derives them for each
//   call.
#include "driver/template_builder.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "driver/plan_sample.hpp"

namespace fw::driver {
namespace {

constexpr std::size_t max_varying_symbol_count = 4;
constexpr int max_fit_attempt_count = 3;

class TemplateBuilder {
 public:
  TemplateBuilder(const std::shared_ptr<const Formula>& formula, const Operands& operands,
                  const ShapePattern& pattern, const Dims& previous_values)
      : formula_(formula), operands_(operands), pattern_(pattern), center_(pattern.symbol_values) {
    for (std::size_t symbol = 0; symbol < center_.size(); ++symbol) {
      if (center_[symbol] != previous_values[symbol]) varying_symbols_.push_back(symbol);
    }
  }

  std::shared_ptr<PlanTemplate> build() {
    if (varying_symbols_.empty() || varying_symbols_.size() > max_varying_symbol_count) return nullptr;
    reference_ = find_sample(center_);
    if (reference_ == nullptr) return nullptr;
    Dims low_limit = center_;
    Dims high_limit = center_;
    const std::int64_t factor = varying_symbols_.size() == 1 ? 4 : 2;
    for (const std::size_t symbol : varying_symbols_) {
      low_limit[symbol] = std::max(center_[symbol] / factor, ShapePattern::min_symbol_value);
      high_limit[symbol] *= factor;
    }
    SymbolRange range{find_farthest_corner(low_limit), find_farthest_corner(high_limit), reference_->modulus};
    for (int attempt = 0; attempt < max_fit_attempt_count; ++attempt) {
      if (std::shared_ptr<PlanTemplate> plan_template = fit_template(make_lengths_odd(range)))
        return plan_template;
      range = {move_toward(range.low, 0.5), move_toward(range.high, 0.5), range.modulus};
    }
    return nullptr;
  }

  [[nodiscard]] std::int64_t get_sample_count() const { return std::ssize(samples_); }

 private:
  /// Returns null unless full planning for `values` succeeds with the structure of the call's own plan.
  const PlanSample* find_sample(const Dims& values) {
    const auto [entry, is_new] = samples_.try_emplace(Key(values.begin(), values.end()));
    std::optional<PlanSample>& sample = entry->second;
    if (is_new) {
      try {
        if (const std::optional<PlaceholderOperands> placeholders = pattern_.make_operands(operands_, values))
          sample.emplace(formula_, placeholders->get_operands());
      } catch (const Error& error) {
        if (is_transient(error)) throw;
      }
    }
    const bool matches = sample && sample->is_supported &&
                         (reference_ == nullptr || sample->structure == reference_->structure);
    return matches ? &*sample : nullptr;
  }

  /// The point at `fraction` of the distance from the call to `target`, in the call's residue classes.
  [[nodiscard]] Dims move_toward(const Dims& target, double fraction) const {
    Dims point = center_;
    for (const std::size_t symbol : varying_symbols_) {
      const auto distance =
          static_cast<std::int64_t>(static_cast<double>(target[symbol] - center_[symbol]) * fraction);
      point[symbol] += distance - distance % reference_->modulus;
    }
    return point;
  }

  /// Bisects the diagonal from the call to `limit`, and then tries to extend each symbol alone.
  Dims find_farthest_corner(const Dims& limit) {
    const Dims farthest = move_toward(limit, 1);
    if (find_sample(farthest) != nullptr) return farthest;
    Dims neighbor = center_;
    for (const std::size_t symbol : varying_symbols_)
      neighbor[symbol] +=
          std::clamp(farthest[symbol] - center_[symbol], -reference_->modulus, reference_->modulus);
    Dims corner = center_;
    if (find_sample(neighbor) != nullptr) {
      corner = neighbor;
      // An exact bound pays only in one dimension, where the next range can start at it.
      const int bisection_count = varying_symbols_.size() == 1 ? 10 : 3;
      double fraction = 0;
      for (int bisection = 1; bisection <= bisection_count; ++bisection) {
        const double interval = 1.0 / (1 << bisection);
        const Dims point = move_toward(farthest, fraction + interval);
        if (find_sample(point) == nullptr) continue;
        fraction += interval;
        if (point != center_) corner = point;
      }
    }
    for (const std::size_t symbol : varying_symbols_) {
      Dims point = corner;
      point[symbol] = farthest[symbol];
      if (find_sample(point) != nullptr) corner = point;
    }
    return corner;
  }

  /// An extent that is a multiple of a power of two at all corners then is one in the whole range.
  [[nodiscard]] SymbolRange make_lengths_odd(SymbolRange range) const {
    const Dims lengths = range.get_coordinates(range.high);
    for (const std::size_t symbol : varying_symbols_) {
      if (lengths[symbol] == 0 || lengths[symbol] % 2 != 0) continue;
      if (range.low[symbol] < center_[symbol]) {
        range.low[symbol] += range.modulus;
      } else {
        range.high[symbol] -= range.modulus;
      }
    }
    return range;
  }

  /// Both ends of the range of `symbol`. A higher degree adds consecutive nodes, since a polynomial that is a
  /// multiple of some number at `degree + 1` of those is one everywhere.
  std::optional<Dims> choose_nodes(const SymbolRange& range, std::size_t symbol) {
    const std::int64_t length = range.get_coordinates(range.high)[symbol];
    if (length == 0) return Dims{0};
    Dims corner = range.low;
    corner[symbol] = range.high[symbol];
    const PlanSample* first = find_sample(range.low);
    const PlanSample* last = find_sample(corner);
    if (first == nullptr || last == nullptr) return std::nullopt;
    std::int64_t degree = 1;
    for (std::size_t index = 0; index < first->shapes.size(); ++index) {
      std::int64_t axis_count = 0;
      for (std::size_t axis = 0; axis < first->shapes[index].size(); ++axis)
        axis_count += first->shapes[index][axis] != last->shapes[index][axis] ? 1 : 0;
      degree = std::max(degree, axis_count);
    }
    Dims nodes{0};
    for (std::int64_t node = 1; degree > 1 && node <= degree && node < length; ++node) nodes.push_back(node);
    nodes.push_back(length);
    return nodes;
  }

  std::shared_ptr<PlanTemplate> fit_template(const SymbolRange& range) {
    if (range.low == range.high) return nullptr;
    InterpolationGrid grid;
    for (std::size_t symbol = 0; symbol < center_.size(); ++symbol) {
      const std::optional<Dims> nodes = choose_nodes(range, symbol);
      if (!nodes) return nullptr;
      grid.nodes.push_back(*nodes);
    }
    if (grid.count_points() > InterpolationGrid::max_point_count) return nullptr;
    std::vector<const PlanSample*> samples;
    for (std::size_t index = 0; index < grid.count_points(); ++index) {
      Dims values = grid.get_point(index);
      for (std::size_t symbol = 0; symbol < values.size(); ++symbol)
        values[symbol] = range.low[symbol] + values[symbol] * range.modulus;
      if (samples.emplace_back(find_sample(values)) == nullptr) return nullptr;
    }
    if (!samples.back()->has_capacity_in(samples.front()->plan)) return nullptr;

    auto plan_template = std::make_shared<PlanTemplate>(pattern_.key, range, *samples.back(), grid);
    InterpolationGrid::Basis center_basis{};
    grid.evaluate_basis(range.get_coordinates(center_), center_basis);
    std::vector<std::int64_t> coefficients(samples.size());
    for (std::size_t index = 0; index < reference_->numbers.size(); ++index) {
      const std::int64_t expected = reference_->numbers[index];
      std::ranges::transform(samples, coefficients.begin(),
                             [&](const PlanSample* sample) { return sample->numbers[index]; });
      if (std::ranges::count(coefficients, expected) == std::ssize(coefficients)) continue;
      if (!grid.fit_coefficients(coefficients)) return nullptr;
      // The call itself is a further point, at which a number of a higher degree would differ.
      std::uint64_t value = 0;
      for (std::size_t term = 0; term < coefficients.size(); ++term)
        value +=
            static_cast<std::uint64_t>(coefficients[term]) * static_cast<std::uint64_t>(center_basis[term]);
      if (value != static_cast<std::uint64_t>(expected)) return nullptr;
      if (index >= reference_->parameter_count) continue;
      plan_template->varying_parameters.push_back(index);
      plan_template->coefficients.append_range(coefficients);
    }
    plan_template->verifies_instances = formula_->get_pipeline_options().verify;
    return plan_template;
  }

  const std::shared_ptr<const Formula>& formula_;
  const Operands& operands_;
  const ShapePattern& pattern_;
  const Dims& center_;
  std::vector<std::size_t> varying_symbols_;
  std::map<Key, std::optional<PlanSample>> samples_;
  const PlanSample* reference_ = nullptr;  // for the call itself
};

}  // namespace

TemplateSearch build_template(const std::shared_ptr<const Formula>& formula, const Operands& operands,
                              const ShapePattern& pattern, const Dims& previous_values) {
  TemplateBuilder builder(formula, operands, pattern, previous_values);
  std::shared_ptr<PlanTemplate> plan_template = builder.build();
  return {std::move(plan_template), builder.get_sample_count()};
}

}  // namespace fw::driver
