#include <unordered_set>

#include "bayesian_network.hpp"
#include "scanner.hpp"
#include "table_writing.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

std::string quote_hugin_string(const std::string& name) {
  if (name.find_first_of("\"\\\r\n") != std::string::npos)
    fail("a .net file cannot hold the name {}", quote_token(name));
  return fmt::format("\"{}\"", name);
}

// Node names are C identifiers.
std::vector<std::string> make_identifiers(const std::vector<std::string>& names) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_other = [&](char c) { return !is_digit(c) && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z'); };
  std::unordered_set<std::string> used_names(names.begin(), names.end());
  std::vector<std::string> identifiers = names;
  for (std::size_t v = 0; v < names.size(); ++v) {
    std::string& id = identifiers[v];
    std::ranges::replace_if(id, is_other, '_');
    if (is_digit(id[0])) id.insert(0, 1, 'v');
    while (id != names[v] && !used_names.insert(id).second) id += fmt::format("_{}", v);
  }
  return identifiers;
}

// Writes one level of parentheses for each variable.
void append_nested_data(std::string& text, std::span<const Label> counts, std::span<const double> energies) {
  std::vector<Label> labels(counts.size());
  std::size_t parenthesis_count = counts.size();
  for (const double energy : energies) {
    append_probability(text.append(parenthesis_count, '('), energy);
    const bool has_next = next_labeling(labels, counts);
    parenthesis_count = std::find_if(labels.rbegin(), labels.rend(), std::identity()) - labels.rbegin();
    text.append(parenthesis_count, ')')
        .append(!has_next               ? ""
                : parenthesis_count > 0 ? "\n            "
                                        : " ");
  }
}

}  // namespace

std::string format_hugin(const Model& model) {
  const std::vector<Conditional> conditionals = get_conditionals(model);
  const std::vector<std::string> names = get_network_names(model);
  const std::vector<std::string> ids = make_identifiers(names);
  std::string text = "net\n{\n}\n";
  for (Variable v = 0; v < model.variable_count(); ++v) {
    text += fmt::format("\nnode {}\n{{\n    states = (", ids[v]);
    for (Label l = 0; l < model.label_count(v); ++l)
      text += fmt::format("{}{}", l == 0 ? "" : " ", quote_hugin_string(model.label_name(v, l)));
    text += ");\n";
    if (ids[v] != names[v])
      text += fmt::format("    label = {0};\n    factorloom_name = {0};\n", quote_hugin_string(names[v]));
    text += "}\n";
  }
  for (Variable v = 0; v < model.variable_count(); ++v) {
    const auto& [parents, energies] = conditionals[v];
    text += fmt::format("\npotential ({}{}", ids[v], parents.empty() ? "" : " |");
    for (const Variable parent : parents) text += fmt::format(" {}", ids[parent]);
    std::vector<Label> counts = model.label_counts(parents);
    counts.push_back(model.label_count(v));
    append_nested_data(text += ")\n{\n    data = ", counts, energies);
    text += ";\n}\n";
  }
  return text;
}

}  // namespace factorloom
