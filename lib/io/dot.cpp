#include "bayesian_network.hpp"
#include "factorloom/error.hpp"
#include "join.hpp"
#include "table_writing.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

// Graphviz expands backslashes and character entities in labels.
std::string escape_dot_label(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c == '"' || c == '\\') text += '\\';
    text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    if (c == '&') text += "amp;";
  }
  return text;
}

std::vector<Conditional> get_conditionals_or_empty(const Model& model) {
  try {
    return get_conditionals(model);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::string format_dot(const Model& model) {
  constexpr Index max_graph_size = 100'000;
  auto size = static_cast<double>(model.variable_count());
  for (const Group& group : model.groups()) size += static_cast<double>(group.scopes.total_arity());
  require(size <= max_graph_size, "the graph has {} variables and edges; at most {} can be written", size,
          max_graph_size);

  const std::vector<Conditional> conditionals = get_conditionals_or_empty(model);
  std::string text = conditionals.empty() ? "graph model {\n" : "digraph model {\n";
  for (Variable v = 0; v < model.variable_count(); ++v)
    text += fmt::format("  v{} [label=\"{}\"];\n", v, escape_dot_label(model.name(v)));
  for (std::size_t v = 0; v < conditionals.size(); ++v) {
    for (const Variable parent : conditionals[v].parents) text += fmt::format("  v{} -> v{};\n", parent, v);
  }
  if (!conditionals.empty()) return text += "}\n";

  Index factor_node_count = 0;
  for (const Group& group : model.groups()) {
    const std::string name = escape_dot_label(group.potential->name());
    group.scopes.for_each([&](Index, Scope scope) {
      if (scope.size() == 2)
        text += fmt::format("  v{} -- v{} [tooltip=\"{}\"];\n", scope[0], scope[1], name);
      if (scope.size() <= 2) return;
      text += fmt::format("  f{0} [shape=box, label=\"{1}\"];\n  f{0} -- {{v{2}}};\n", factor_node_count++,
                          name, join(scope, " v"));
    });
  }
  return text += "}\n";
}

}  // namespace factorloom
