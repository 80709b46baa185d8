#include <format>

#include "explain/explain.hpp"
#include "ir/accessors.hpp"
#include "ir/analysis.hpp"
#include "ir/text.hpp"

namespace fw::explain {
namespace {

using namespace ir;

/// Text for a quoted label, in which Graphviz also reads backslashes and HTML entities.
std::string escape_label(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += c == '&' ? "&amp;" : static_cast<unsigned char>(c) < ' ' ? " " : std::string(1, c);
  }
  return result;
}

class Drawing {
 public:
  Drawing(const Function& graph, std::span<const std::string> input_names)
      : graph_(graph), input_names_(input_names) {}

  std::string draw() {
    int kernel = 0;
    for (const OpId id : graph_.body().ops) {
      const Op& op = graph_[id];
      if (op.code != Opcode::fused) {
        draw_op(id);
        continue;
      }
      nodes_ += std::format(
          "  subgraph cluster{0} {{\n  label=\"group {0}: {1}\"; style=\"rounded,filled\"; "
          "fillcolor=\"#eef3fb\";\n",
          kernel++, to_string(Domain::of(graph_, op).shape));
      for (const OpId inner : graph_[op.regions[0]].ops) draw_op(inner);
      nodes_ += "  }\n";
    }
    for (std::size_t k = 0; k < graph_.body().yields.size(); ++k) {
      const ValueId result = graph_.body().yields[k];
      nodes_ += std::format("  result{0} [label=\"result {0}\\n{1}\", shape=ellipse];\n", k,
                            to_string(graph_.type(result)));
      add_edge(result, std::format("result{}", k));
    }
    return "digraph fusewise {\n  node [shape=box, fontname=\"Helvetica\"];\n  graph "
           "[fontname=\"Helvetica\"];\n" +
           nodes_ + edges_ + "}\n";
  }

 private:
  void draw_op(OpId id) {
    const Op& op = graph_[id];
    if (op.code == Opcode::constant) return;
    const bool input = op.code == Opcode::input;
    nodes_ += std::format("  op{} [label=\"{}\\n{}\"{}];\n", to_index(id),
                          input ? escape_label(get_input_label(input_names_, get_buffer_index(op)))
                                : std::string(get_op_info(op.code).name),
                          to_string(graph_.type(op.result())), input ? ", shape=ellipse" : "");
    for (const ValueId value : find_free_values(graph_, op))
      add_edge(value, std::format("op{}", to_index(id)));
  }

  void add_edge(ValueId from, const std::string& to) {
    if (const Op* group = graph_.get_producer(from, Opcode::fused))
      from = graph_[group->regions[0]].yields[graph_[from].index];
    if (!graph_.constant_bits(from)) edges_ += std::format("  op{} -> {};\n", to_index(graph_[from].op), to);
  }

  const Function& graph_;
  std::span<const std::string> input_names_;
  std::string nodes_;
  std::string edges_;
};

}  // namespace

std::string draw_groups(const Function& groups, std::span<const std::string> input_names) {
  return Drawing(groups, input_names).draw();
}

}  // namespace fw::explain
