#include "driver/signature.hpp"

#include <algorithm>

namespace fw::driver {

template <class Visit>
void Signature::for_each_overlap(Visit visit) const {
  for (const std::size_t writer : writers_) {
    const BoundArray& written = arrays_[writer];
    for (std::size_t other = 0; other < arrays_.size(); ++other) {
      const std::int64_t distance = arrays_[other].address - written.address;
      if (other != writer && written.extent_in_memory.intersects(arrays_[other].extent_in_memory, distance))
        visit(ArrayOverlap{writer, other, distance});
    }
  }
}

void Signature::assign_from_call(std::int64_t formula_id, const Operands& operands) {
  invalidate();
  argument_count_ = operands.arguments.size();
  arrays_.clear();
  axes_.clear();
  writers_.clear();
  overlaps_.clear();
  const auto add_array = [&](const View& view, const void* data, Role role, bool written) {
    if (written) writers_.push_back(arrays_.size());
    arrays_.push_back({make_tag(view, role), view.shape.size(), reinterpret_cast<std::int64_t>(data),
                       abi::AddressRange(view, nullptr)});
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
      axes_.push_back(view.shape[axis]);
      axes_.push_back(view.strides[axis]);
    }
  };
  for (const Argument& argument : operands.arguments)
    add_array(argument.view(), argument.data(), get_role(argument), get_role(argument) == Role::donated);
  for (const View& output : operands.outputs)
    add_array(output, output.data, output.is_omitted() ? Role::omitted : Role::plain, !output.is_omitted());
  for_each_overlap([&](const ArrayOverlap& overlap) { overlaps_.push_back(overlap); });
  formula_id_ = formula_id;
}

bool Signature::has_same_overlaps() const {
  std::size_t overlap_index = 0;
  bool same = true;
  for_each_overlap([&](const ArrayOverlap& overlap) {
    same = same && overlap_index < overlaps_.size() && overlaps_[overlap_index] == overlap;
    ++overlap_index;
  });
  return same && overlap_index == overlaps_.size();
}

bool Signature::has_only_exact_overlaps(const Operands& operands) const {
  return std::ranges::all_of(overlaps_, [&](const ArrayOverlap& overlap) {
    const View& written = operands[overlap.writer];
    const View& other = operands[overlap.other];
    return overlap.distance == 0 && size_of(other.dtype) == size_of(written.dtype) &&
           other.shape == written.shape;
  });
}

void Signature::write_key(Key& key, ShapeEncoding encoding) const {
  const bool flat = encoding == ShapeEncoding::flat;
  key.clear();
  key.push_back(formula_id_ * 4 + (flat ? 2 : 0) + (arrays_.size() > argument_count_ ? 1 : 0));
  for (const BoundArray& array : arrays_)
    key.push_back(array.tag | static_cast<std::int64_t>(flat && array.rank > 0 ? 1 : array.rank) << 12);
  if (encoding == ShapeEncoding::exact) key.insert(key.end(), axes_.begin(), axes_.end());
  for (const auto& [writer, other, distance] : overlaps_)
    key.insert(key.end(), {static_cast<std::int64_t>(writer), static_cast<std::int64_t>(other), distance});
}

}  // namespace fw::driver
