// Removes complex values from a kernel. An access becomes one for each component, and `complex_math` is
// expanded, once for both components. The vectoriser merges the accesses to adjacent components again.
//
//   %z = load %memory : c128[2]    =>    %x = load (component %memory {index=0}) : f64[2]
//   %x = real %z                         %y = load (component %memory {index=1}) : f64[2]
#include <algorithm>
#include <map>
#include <tuple>

#include "ir/nest.hpp"
#include "rewrites/complex/complex_splitter.hpp"
#include "rewrites/complex/functions.hpp"
#include "rewrites/complex/passes.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

class KernelComplexSplitter : public ComplexSplitter {
 public:
  explicit KernelComplexSplitter(const Function& kernel) : ComplexSplitter(kernel, Hoisting::off) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::complex_math) {
      expand_function(op);
    } else if (!has_complex_value(op) || op.code == Opcode::constant) {
      clone(op);
    } else if (op.code == Opcode::load || op.code == Opcode::fetch) {
      set_components(op.result(), {emit_component_read(op, 0), emit_component_read(op, 1)});
    } else if (op.code == Opcode::store) {
      const auto [real, imag] = get_full_components(op.operands[1]);
      builder().create(op.code, {emit_component_buffer(op, 0), real.get_value()}, {}, op.attributes);
      builder().create(op.code, {emit_component_buffer(op, 1), imag.get_value()}, {}, op.attributes);
    } else if (!split_data_movement(op)) {
      throw_internal_error(std::string(get_op_info(op.code).name) + " has a complex operand in a kernel");
    }
  }

  ValueId emit_component_buffer(const Op& access, std::int64_t index) {
    return builder().emit(Opcode::component, {get_mapped(access.operands[0])}, {DType::uint8}, {index});
  }

  Term emit_component_read(const Op& read, std::int64_t index) {
    const Type type{get_component_dtype(old().dtype(read.result())), old().shape(read.result())};
    Values operands = get_mapped(read.operands);
    operands[0] = old().constant_bits(read.operands[0]) ? builder().real(type.dtype, 0)
                                                        : emit_component_buffer(read, index);
    return make_term(builder().emit(read.code, std::move(operands), type, read.attributes));
  }

  void expand_function(const Op& op) {
    const Values operands = get_mapped(op.operands);
    const std::tuple key{builder().get_current_region(), get_called_function(op), operands};
    auto found = expansions_.find(key);
    if (found == expansions_.end()) {
      const ComplexTerm first{make_term(operands[0]), make_term(operands[1])};
      const ComplexTerm last{make_term(operands[operands.size() - 2]), make_term(operands.back())};
      found =
          expansions_.emplace(key, math::expand_complex_function(get_called_function(op), first, last)).first;
    }
    set_real(op.result(), get_component_index(op) == 0 ? found->second.real : found->second.imag);
  }

  std::map<std::tuple<RegionId, Opcode, Values>, ComplexTerm> expansions_;
};

}  // namespace

int split_complex(Function& kernel, const Context& /*context*/) {
  int rewrite_count = 0;
  kernel.walk(body_region, [&](OpId id) {
    const Op& op = kernel[id];
    const bool has_complex_result =
        std::ranges::any_of(op.results, [&](ValueId value) { return is_complex(kernel.dtype(value)); });
    rewrite_count += has_complex_result || op.code == Opcode::complex_math ? 1 : 0;
  });
  if (rewrite_count == 0) return 0;
  kernel = KernelComplexSplitter(kernel).run();
  remove_dead_code(kernel);
  return rewrite_count;
}

}  // namespace fw::rewrites
