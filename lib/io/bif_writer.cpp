#include "bayesian_network.hpp"
#include "join.hpp"
#include "scanner.hpp"
#include "table_writing.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

std::string quote_bif_name(const std::string& name) {
  if (name.find_first_of("\"\r\n") != std::string::npos)
    fail("BIF cannot hold the name {}", quote_token(name));
  const bool is_plain = !name.empty() && name.find_first_of("{}()[]|,; \t\f\v") == std::string::npos &&
                        !name.contains("//") && !name.contains("/*");
  return is_plain ? name : fmt::format("\"{}\"", name);
}

}  // namespace

std::string format_bif(const Model& model) {
  const std::vector<Conditional> conditionals = get_conditionals(model);
  std::vector<std::string> names = get_network_names(model);
  std::vector<std::vector<std::string>> states(names.size());
  std::string text = "network unknown {\n}\n";
  for (Variable v = 0; v < model.variable_count(); ++v) {
    names[v] = quote_bif_name(names[v]);
    for (Label l = 0; l < model.label_count(v); ++l)
      states[v].push_back(quote_bif_name(model.label_name(v, l)));
    text += fmt::format("variable {} {{\n  type discrete [ {} ] {{ {} }};\n}}\n", names[v], states[v].size(),
                        join(states[v], ", "));
  }
  for (Variable v = 0; v < model.variable_count(); ++v) {
    const auto& [parents, energies] = conditionals[v];
    text += fmt::format("probability ( {}", names[v]);
    for (std::size_t p = 0; p < parents.size(); ++p)
      text += fmt::format("{}{}", p == 0 ? " | " : ", ", names[parents[p]]);
    text += " ) {\n";
    const std::vector<Label> counts = model.label_counts(parents);
    std::vector<Label> labels(parents.size());
    const double* energy = energies.data();
    do {
      for (std::size_t p = 0; p < parents.size(); ++p)
        text += fmt::format("{}{}", p == 0 ? "  (" : ", ", states[parents[p]][labels[p]]);
      text += parents.empty() ? "  table" : ")";
      for (std::size_t l = 0; l < states[v].size(); ++l)
        append_probability(text += l == 0 ? " " : ", ", *energy++);
      text += ";\n";
    } while (next_labeling(labels, counts));
    text += "}\n";
  }
  return text;
}

}  // namespace factorloom
