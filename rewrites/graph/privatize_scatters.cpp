// Privatisation. Each tile of a large `scatter` accumulates into its own row of bins, and a reduction
// combines the rows. The tiles depend only on the shapes, so the result does not depend on the number of
// threads.
//
//   %y = scatter %base, %i, %v {tile=0} : f64[100]    =>    %rows = scatter 0, %i, %v {tile=250000} :
//   f64[4,112]
//                                                           %y = add %base, (reduce_sum (view %rows[:,
//                                                           :100]))
#include <algorithm>
#include <bit>
#include <limits>

#include "ir/accessors.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/graph/passes.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

// These determine the bits of a float sum, so they are not part of the cost model.
constexpr std::int64_t min_scatter_tile_elements = 1 << 14;
constexpr std::int64_t max_scatter_tile_count = 64;
/// A tile has this many elements for each bin that it must clear and combine, or a quarter of it if there are
/// two.
constexpr std::int64_t scatter_elements_per_bin = 32;

std::optional<Opcode> find_row_reduction(Opcode combine, DType dtype) {
  switch (combine) {
    case Opcode::add:
    case Opcode::sub: return Opcode::reduce_sum;
    case Opcode::min: return Opcode::reduce_min;
    case Opcode::max: return Opcode::reduce_max;
    case Opcode::fmin: return Opcode::reduce_fmin;
    case Opcode::fmax: return Opcode::reduce_fmax;
    case Opcode::bit_and: return dtype == DType::boolean ? std::optional(Opcode::reduce_min) : std::nullopt;
    case Opcode::bit_or: return dtype == DType::boolean ? std::optional(Opcode::reduce_max) : std::nullopt;
    default: return std::nullopt;
  }
}

/// The first extent that is not 1.
std::int64_t get_tiled_extent(const Shape& domain) {
  return *std::ranges::find_if(domain, [](std::int64_t extent) { return extent != 1; });
}

std::int64_t choose_scatter_tile_count(const Function& function, const Op& op) {
  if (op.code != Opcode::scatter || get_tile_extent(op) != 0 ||
      !find_row_reduction(get_combining_opcode(op), function.dtype(op.result())))
    return 1;
  const Shape& domain = function.shape(op.operands[1]);
  const std::int64_t length = function.shape(op.result())[0];
  if (length == 0 || domain.product() < 2 * min_scatter_tile_elements) return 1;
  const std::int64_t elements_per_bin = domain.product() / length;
  const std::int64_t affordable_count = std::max<std::int64_t>(
      elements_per_bin / scatter_elements_per_bin, elements_per_bin >= scatter_elements_per_bin / 4 ? 2 : 1);
  return static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::min({affordable_count, domain.product() / min_scatter_tile_elements,
                                              max_scatter_tile_count, get_tiled_extent(domain)})));
}

class ScatterPrivatizer : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    const std::int64_t tile_count = choose_scatter_tile_count(old(), op);
    if (tile_count < 2) return clone(op);
    const DType dtype = old().dtype(op.result());
    const std::int64_t length = old().shape(op.result())[0];
    const std::int64_t extent = get_tiled_extent(old().shape(op.operands[1]));
    const std::int64_t tile_extent = divide_up(extent, tile_count);
    const Opcode combine = get_combining_opcode(op);
    const Opcode reduction = find_row_reduction(combine, dtype).value_or(Opcode::reduce_sum);
    const bool is_sum = reduction == Opcode::reduce_sum;
    Values operands = get_mapped(op.operands);
    const ValueId base = operands[0];
    const ValueId zero = builder().integer(dtype, 0);

    // Rows are padded by a cache line, so that threads share none. A minimum or a maximum is idempotent, so
    // each of its rows starts from the base.
    const std::int64_t pitch = is_sum ? length + cache_line_bytes / size_of(dtype) : length;
    const Shape shape{divide_up(extent, tile_extent), pitch};
    if (is_sum) operands[0] = zero;
    const ValueId padded = builder().emit(Opcode::scatter, operands, {dtype, shape},
                                          {std::to_underlying(is_sum ? Opcode::add : combine), tile_extent});
    const ValueId rows = builder().view(padded, {{shape[0], length}, {0, 0}, {1, 1}, {0, 1}});
    ValueId result = builder().reshape(builder().reduce(reduction, {rows}, {0}).front(), {length});
    // Subtracting +0 keeps a base of -0 in a bin that no element selects, as adding it would not.
    if (combine == Opcode::add) result = builder().apply(Opcode::sub, {zero, result});
    map(op.result(), is_sum ? builder().apply(Opcode::sub, {base, result}) : result);
  }
};

}  // namespace

int privatize_scatters(Function& function, const Context& /*context*/) {
  const auto count = std::ranges::count_if(
      function.body().ops, [&](OpId id) { return choose_scatter_tile_count(function, function[id]) > 1; });
  if (count > 0) function = ScatterPrivatizer(function).run();
  return static_cast<int>(count);
}

}  // namespace fw::rewrites
