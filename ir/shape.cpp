#include "ir/shape.hpp"

#include <algorithm>

namespace fw::ir {

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  std::optional<Shape> result = a.size() < b.size() ? b : a;
  const std::size_t leading_axis_count = result->size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = (*result)[leading_axis_count + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != extent) return std::nullopt;
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) { return broadcast(from, to) == to; }

Shape pad_shape(const Shape& shape, std::size_t rank) {
  Shape result = Shape::filled(rank - std::min(rank, shape.size()), 1);
  for (const std::int64_t extent : shape) result.push_back(extent);
  return result;
}

Shape reduce_shape(const Shape& shape, std::span<const std::int64_t> axes) {
  Shape result = shape;
  for (const std::int64_t axis : axes) result[axis] = 1;
  return result;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

ViewMap ViewMap::identity(const Shape& source) { return reshape(source, source); }

ViewMap ViewMap::reshape(const Shape& source, const Shape& shape) {
  ViewMap map{.shape = shape};
  std::size_t next = 0;
  for (const std::int64_t extent : source) {
    while (extent != 1 && shape[next] == 1) ++next;
    map.start.push_back(0);
    map.step.push_back(extent == 1 ? 0 : 1);
    map.axis.push_back(extent == 1 ? -1 : static_cast<std::int64_t>(next++));
  }
  return map;
}

ViewMap ViewMap::split(const Shape& source, const Shape& shape) {
  const Dims zeros = Dims::filled(source.size(), 0);
  ViewMap map{shape, zeros, zeros, Dims::filled(source.size(), -1)};
  std::int64_t view_axis = 0;
  for (std::int64_t source_axis = 0; source_axis < std::ssize(source); ++source_axis) {
    for (std::int64_t remaining = source[source_axis]; remaining > 1; ++view_axis) {
      remaining /= shape[view_axis];
      map.add_term({source_axis, view_axis, remaining});
    }
  }
  return map;
}

ViewMap ViewMap::decode(std::span<const std::int64_t> attributes, const Shape& shape) {
  const std::size_t row_count = attributes.size() / 3;
  ViewMap map{.shape = shape};
  for (std::size_t row = 0; row < row_count; ++row) {
    const std::int64_t start = attributes[row];
    const std::int64_t step = attributes[row_count + row];
    const std::int64_t axis = attributes[2 * row_count + row];
    if (start < 0) {
      map.extra_terms.push_back({-1 - start, axis, step});
    } else {
      map.start.push_back(start);
      map.step.push_back(step);
      map.axis.push_back(axis);
    }
  }
  return map;
}

std::vector<std::int64_t> ViewMap::encode() const {
  std::vector<std::int64_t> attributes;
  attributes.reserve(3 * (start.size() + extra_terms.size()));
  attributes.append_range(start);
  for (const Term& term : extra_terms) attributes.push_back(-1 - term.source_axis);
  attributes.append_range(step);
  for (const Term& term : extra_terms) attributes.push_back(term.step);
  attributes.append_range(axis);
  for (const Term& term : extra_terms) attributes.push_back(term.view_axis);
  return attributes;
}

void ViewMap::add_term(const Term& term) {
  if (shape[term.view_axis] == 1) return;
  std::int64_t& first_axis = axis[term.source_axis];
  std::int64_t& first_step = step[term.source_axis];
  if (first_axis < 0 || first_axis == term.view_axis) {
    first_step = (first_axis < 0 ? 0 : first_step) + term.step;
    first_axis = term.view_axis;
    return;
  }
  // The terms of a source axis are sorted by view axis, so that equal maps compare equal.
  Term extra = term;
  if (extra.view_axis < first_axis) {
    std::swap(extra.view_axis, first_axis);
    std::swap(extra.step, first_step);
  }
  const auto get_axes = [](const Term& other) { return std::pair(other.source_axis, other.view_axis); };
  const auto next = std::ranges::lower_bound(extra_terms, get_axes(extra), {}, get_axes);
  if (next != extra_terms.end() && get_axes(*next) == get_axes(extra)) {
    next->step += extra.step;
  } else {
    extra_terms.insert(next, extra);
  }
}

ViewMap ViewMap::canonicalize() const {
  ViewMap map{shape, start, Dims::filled(axis.size(), 0), Dims::filled(axis.size(), -1)};
  for_each_term([&](Term term) {
    if (shape[term.view_axis] == 0) {
      map.start[term.source_axis] = 0;
      term.step = 1;
    }
    map.add_term(term);
  });
  return map;
}

ViewMap ViewMap::compose(const ViewMap& outer) const {
  ViewMap map{outer.shape, start, Dims::filled(axis.size(), 0), Dims::filled(axis.size(), -1)};
  for_each_term([&](const Term& inner) {
    map.start[inner.source_axis] += inner.step * outer.start[inner.view_axis];
    outer.for_each_term([&](const Term& term) {
      if (term.source_axis == inner.view_axis)
        map.add_term({inner.source_axis, term.view_axis, inner.step * term.step});
    });
  });
  if (!std::ranges::contains(map.shape, 0)) return map;
  for (std::int64_t& index : map.start) index = std::max<std::int64_t>(index, 0);
  return map.canonicalize();
}

ViewMap ViewMap::project_to_operand(const Shape& operand) const {
  ViewMap map{.shape = Shape::filled(operand.empty() ? 0 : shape.size(), 1)};
  const std::int64_t leading_axis_count = std::ssize(axis) - std::ssize(operand);
  for (std::size_t source_axis = 0; source_axis < operand.size(); ++source_axis) {
    const bool varies_along = operand[source_axis] != 1;
    map.start.push_back(varies_along ? start[leading_axis_count + source_axis] : 0);
    map.step.push_back(varies_along ? step[leading_axis_count + source_axis] : 0);
    map.axis.push_back(varies_along ? axis[leading_axis_count + source_axis] : -1);
    if (map.axis.back() >= 0) map.shape[map.axis.back()] = shape[map.axis.back()];
  }
  for (Term term : extra_terms) {
    term.source_axis -= leading_axis_count;
    if (term.source_axis < 0 || operand[term.source_axis] == 1) continue;
    map.extra_terms.push_back(term);
    map.shape[term.view_axis] = shape[term.view_axis];
  }
  return map;
}

bool ViewMap::is_axis_aligned() const {
  return extra_terms.empty() && std::ranges::all_of(axis, [&](std::int64_t view_axis) {
           return view_axis < 0 || std::ranges::count(axis, view_axis) == 1;
         });
}

bool ViewMap::is_bijective(const Shape& source) const {
  if (shape.product() != source.product()) return false;
  if (shape.product() == 0) return true;
  const Dims strides = Access{0, c_strides(source, DType::uint8)}.apply_view(*this).strides;
  for (std::int64_t covered_count = 1; covered_count < shape.product();) {
    std::size_t next = 0;
    while (next < shape.size() && (shape[next] == 1 || std::abs(strides[next]) != covered_count)) ++next;
    if (next == shape.size()) return false;
    covered_count *= shape[next];
  }
  return true;
}

Shape find_common_merged_shape(const Shape& a, const Shape& b) {
  Shape merged;
  std::int64_t a_count = 1;
  std::int64_t b_count = 1;
  const std::int64_t* next_b = b.begin();
  for (const std::int64_t extent : a) {
    a_count *= extent;
    while (b_count < a_count) b_count *= *next_b++;
    if (a_count != b_count || a_count == 1) continue;
    merged.push_back(a_count);
    a_count = b_count = 1;
  }
  return merged;
}

bool ViewMap::is_identity(const Shape& source) const { return shape == source && is_reshape(source); }

bool ViewMap::is_reshape(const Shape& source) const {
  if (!extra_terms.empty()) return false;
  std::int64_t previous = -1;
  for (std::size_t source_axis = 0; source_axis < source.size(); ++source_axis) {
    const std::int64_t extent = axis[source_axis] < 0 ? 1 : shape[axis[source_axis]];
    if (extent != source[source_axis]) return false;
    if (extent == 1) continue;
    if (axis[source_axis] <= previous || (extent != 0 && step[source_axis] != 1)) return false;
    previous = axis[source_axis];
  }
  const auto count_non_unit_axes = [](const Shape& extents) {
    return extents.size() - std::ranges::count(extents, 1);
  };
  return count_non_unit_axes(shape) == count_non_unit_axes(source);
}

Access Access::decode(std::span<const std::int64_t> attributes) {
  return {attributes.front(), Dims(attributes.subspan(1))};
}

std::vector<std::int64_t> Access::encode() const {
  std::vector<std::int64_t> attributes(1 + strides.size(), offset);
  std::ranges::copy(strides, attributes.begin() + 1);
  return attributes;
}

Access Access::apply_view(const ViewMap& view) const {
  // Intermediate results of an `index` may wrap even if its value fits.
  const auto multiply_add = [](std::int64_t a, std::int64_t b, std::int64_t c) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * b + c);
  };
  Access access{offset, Dims::filled(view.shape.size(), 0)};
  for (std::size_t source_axis = 0; source_axis < strides.size(); ++source_axis) {
    access.offset = multiply_add(view.start[source_axis], strides[source_axis], access.offset);
  }
  view.for_each_term([&](const ViewMap::Term& term) {
    std::int64_t& stride = access.strides[term.view_axis];
    stride = multiply_add(term.step, strides[term.source_axis], stride);
  });
  return access;
}

std::optional<Access> Access::reshape(const Shape& source, const Shape& shape) const {
  if (source.product() == 0) return Access{offset, Dims::filled(shape.size(), 0)};
  const Shape merged_shape = find_common_merged_shape(source, shape);
  const ViewMap source_view = ViewMap::split(merged_shape, source);
  Access merged{offset, Dims::filled(merged_shape.size(), 0)};
  source_view.for_each_term([&](const ViewMap::Term& term) {
    if (term.step == 1) merged.strides[term.source_axis] = strides[term.view_axis];
  });
  const Dims required_strides = merged.apply_view(source_view).strides;
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    if (source[axis] != 1 && strides[axis] != required_strides[axis]) return std::nullopt;
  }
  return merged.apply_view(ViewMap::split(merged_shape, shape));
}

}  // namespace fw::ir
