// Every text is either rejected with a user error, or lowered to loops that pass the verifier.
#include <numeric>

#include "frontend/frontend.hpp"
#include "ir/repeats.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/pipeline.hpp"

namespace {

using namespace fw;

/// An input's name determines its type, so that the fuzzer also controls the types.
frontend::InputType get_input_type(const std::string& name) {
  const std::array<ir::Shape, 6> shapes{{{40, 3}, {3}, {}, {40, 1}, {2, 40, 3}, {0, 3}}};
  const ir::Shape& shape = shapes[(name.size() - 1) % shapes.size()];
  const DType dtype = all_dtypes[static_cast<unsigned char>(name[0]) % all_dtypes.size()];
  const bool weak = shape.empty() && (dtype == DType::int64 || dtype == DType::float64);
  return {{dtype, shape}, c_strides(shape, dtype), weak};
}

std::vector<std::size_t> make_index_range(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void compile_formula(std::string_view text) {
  const auto tree = frontend::parse(text);
  std::vector<frontend::InputType> types;
  for (const std::string& name : frontend::get_input_names(*tree)) types.push_back(get_input_type(name));
  const std::vector<std::size_t> inputs = make_index_range(types.size());
  const std::vector<std::size_t> results = make_index_range(frontend::get_result_count(*tree));
  ir::Function program = frontend::type_formula(*tree, {inputs, types, results, {}, 1000}).graph;
  std::optional<ir::Function> unrolled = ir::unroll_repeats(program, 20'000);
  if (!unrolled) return;
  program = *std::move(unrolled);
  rewrites::lower_to_nests(program, {}, {.verify = true});
  for (const ir::OpId id : program.body().ops) {
    if (program[id].code != ir::Opcode::nest) continue;
    ir::Function loops = rewrites::generalize(program, program[id]).function;
    rewrites::lower_to_vectors(loops, {}, {.verify = true}, false);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  try {
    compile_formula({data, size});
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::internal) throw;
  }
  return 0;
}
