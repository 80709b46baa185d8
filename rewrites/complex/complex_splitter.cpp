#include "rewrites/complex/complex_splitter.hpp"

#include <algorithm>
#include <array>

namespace fw::rewrites {

using namespace ir;

bool ComplexSplitter::has_complex_value(const Op& op) const {
  const auto is_complex_value = [&](ValueId value) { return is_complex(old().dtype(value)); };
  return std::ranges::any_of(op.operands, is_complex_value) ||
         std::ranges::any_of(op.results, is_complex_value);
}

Term ComplexSplitter::make_term(ValueId value) {
  return {builder().dtype(value) == DType::float32 ? float32_context_ : float64_context_, value};
}

ComplexTerm ComplexSplitter::get_components(ValueId old_value) {
  if (const auto found = components_.find(old_value); found != components_.end()) return found->second;
  const ValueId value = get_mapped(old_value);
  const DType dtype = get_component_dtype(old().dtype(old_value));
  if (builder().function().constant_bits(value)) {
    const Term zero = make_term(builder().real(dtype, 0));
    return {zero, zero};
  }
  return {make_term(builder().convert(Opcode::real, value, dtype)),
          make_term(builder().convert(Opcode::imag, value, dtype))};
}

ComplexTerm ComplexSplitter::get_full_components(ValueId old_value) {
  const auto [real, imag] = get_components(old_value);
  return {broadcast_to(real, old().shape(old_value)), broadcast_to(imag, old().shape(old_value))};
}

ValueId ComplexSplitter::get_interleaved(ValueId old_value) {
  if (!is_split(old_value)) return get_mapped(old_value);
  const auto [real, imag] = get_components(old_value);
  const bool is_zero = real.get_constant_bits() == 0U && imag.get_constant_bits() == 0U;
  return builder().broadcast_to(is_zero
                                    ? builder().constant_bits(old().dtype(old_value), 0)
                                    : builder().apply(Opcode::complex, {real.get_value(), imag.get_value()}),
                                old().shape(old_value));
}

void ComplexSplitter::set_real(ValueId old_value, Term value) {
  map(old_value, builder().broadcast_to(value.get_value(), old().shape(old_value)));
}

bool ComplexSplitter::split_data_movement(const Op& op) {
  switch (op.code) {
    case Opcode::real: set_real(op.result(), get_components(op.operands[0]).real); return true;
    case Opcode::imag: set_real(op.result(), get_components(op.operands[0]).imag); return true;
    case Opcode::complex:
      set_components(op.result(),
                     {make_term(get_mapped(op.operands[0])), make_term(get_mapped(op.operands[1]))});
      return true;
    case Opcode::copy: set_components(op.result(), get_components(op.operands[0])); return true;
    case Opcode::where:
      set_components(op.result(), where(make_term(get_mapped(op.operands[0])), get_components(op.operands[1]),
                                        get_components(op.operands[2])));
      return true;
    case Opcode::check:
    case Opcode::stack: split_componentwise(op); return true;
    case Opcode::if_:
    case Opcode::while_:
    case Opcode::scan: split_region_op(op); return true;
    default: return false;
  }
}

void ComplexSplitter::split_componentwise(const Op& op) {
  std::array<Values, 2> operands;
  for (const ValueId operand : op.operands) {
    const Values values = flatten_values({operand});
    operands[0].push_back(values.front());
    operands[1].push_back(values.back());
  }
  const Type type = flatten_types(op.results).front();
  map_flattened(op.results, {builder().emit(op.code, operands[0], type, op.attributes),
                             builder().emit(op.code, operands[1], type, op.attributes)});
}

void ComplexSplitter::split_region_op(const Op& op) {
  std::vector<RegionId> regions;
  for (const RegionId id : op.regions) {
    const Region& region = old()[id];
    map_flattened(region.arguments, builder().open(flatten_types(region.arguments), region_hoisting_));
    inline_region(id);
    regions.push_back(builder().close(flatten_values(region.yields)));
  }
  builder().inherit_origin(op);
  const OpId id = builder().create(op.code, flatten_values(op.operands), flatten_types(op.results),
                                   op.attributes, std::move(regions));
  map_flattened(op.results, builder().function()[id].results);
}

Values ComplexSplitter::flatten_values(const Values& old_values) {
  Values values;
  for (const ValueId value : old_values) {
    if (!is_complex(old().dtype(value))) {
      values.push_back(get_mapped(value));
      continue;
    }
    const auto [real, imag] = get_full_components(value);
    values.insert(values.end(), {real.get_value(), imag.get_value()});
  }
  return values;
}

std::vector<Type> ComplexSplitter::flatten_types(const Values& old_values) const {
  std::vector<Type> types;
  for (const ValueId value : old_values) {
    const auto& [dtype, shape] = old().type(value);
    types.insert(types.end(), is_complex(dtype) ? 2 : 1,
                 {is_complex(dtype) ? get_component_dtype(dtype) : dtype, shape});
  }
  return types;
}

void ComplexSplitter::map_flattened(const Values& old_values, const Values& values) {
  const ValueId* next = values.data();
  for (const ValueId value : old_values) {
    if (is_complex(old().dtype(value))) {
      set_components(value, {make_term(next[0]), make_term(next[1])});
      next += 2;
    } else {
      map(value, *next++);
    }
  }
}

}  // namespace fw::rewrites
