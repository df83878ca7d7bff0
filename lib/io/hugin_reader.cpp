#include <set>

#include "bayesian_network.hpp"
#include "factorloom/text.hpp"
#include "scanner.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

constexpr Scanner::Syntax hugin_syntax{
    .punctuation = "{}()|,;=", .line_comment = "%", .quotes = true, .escapes = true};

class HuginParser {
 public:
  HuginParser(std::string_view text, std::string_view file)
      : scanner_(text, file, hugin_syntax), network_(std::ssize(text)) {}

  Model parse() {
    if (scanner_.accept("class")) {
      read_identifier();
      scanner_.expect("{");
      while (!scanner_.accept("}")) {
        if (parse_element()) continue;
        read_identifier();
        scanner_.expect("=");
        skip_value();
      }
      if (!scanner_.at_end())
        scanner_.fail("only one class is supported, but {} follows it", quote_token(scanner_.read_token("")));
    }
    while (!scanner_.at_end()) {
      if (!parse_element())
        scanner_.fail("expected 'net', 'node' or 'potential', not {}", quote_token(scanner_.read_token("")));
    }
    return scanner_.locate_errors([&] { return network_.finish(); });
  }

 private:
  bool parse_element() {
    const bool is_discrete = scanner_.accept("discrete");
    for (const std::string_view kind :
         {"continuous", "decision", "utility", "function", "instance", "temporal"}) {
      if (scanner_.accept(kind))
        scanner_.fail("only discrete chance nodes are supported, not '{}' ones", kind);
    }
    if (is_discrete) scanner_.expect("node");
    if (is_discrete || scanner_.accept("node")) {
      parse_node();
    } else if (scanner_.accept("potential")) {
      parse_potential();
    } else if (scanner_.accept("net")) {
      parse_attributes([](std::string_view) { return false; });
    } else {
      return false;
    }
    return true;
  }

  std::string_view read_identifier() {
    const std::string_view token = scanner_.read_token("a name");
    if (token[0] == '"' || hugin_syntax.punctuation.contains(token[0]))
      scanner_.fail("expected a name, not {}", quote_token(token));
    return token;
  }

  std::string read_string() {
    const std::string_view token = scanner_.read_token("a quoted string");
    if (token[0] != '"') scanner_.fail("expected a quoted string, not {}", quote_token(token));
    std::string text;
    for (std::size_t i = 1; i + 1 < token.size(); ++i) {
      if (token[i] == '\\' && (token[i + 1] == '"' || token[i + 1] == '\\')) ++i;
      text += token[i];
    }
    return text;
  }

  void skip_value() {
    while (!scanner_.accept(";")) {
      if (scanner_.read_token("';'") == "}") scanner_.fail("an attribute lacks its ';'");
    }
  }

  // `read(name)` consumes the value of a known attribute, and returns false for an unknown one.
  template <class Read>
  void parse_attributes(const Read& read) {
    scanner_.expect("{");
    while (!scanner_.accept("}")) {
      const std::string name = lower_case(read_identifier());
      scanner_.expect("=");
      read(name) ? scanner_.expect(";") : skip_value();
    }
  }

  void parse_node() {
    const std::string_view id = read_identifier();
    std::string name(id);
    std::vector<std::string> states;
    parse_attributes([&](std::string_view attribute) {
      if (attribute == "factorloom_name") name = read_string();
      if (attribute != "states") return attribute == "factorloom_name";
      if (!states.empty()) scanner_.fail("the states of '{}' are given twice", id);
      for (scanner_.expect("("); !scanner_.accept(")"); scanner_.accept(",")) states.push_back(read_string());
      return true;
    });
    if (states.empty()) scanner_.fail("the node '{}' has no states", id);
    if (!nodes_.try_emplace(id, std::ssize(nodes_)).second)
      scanner_.fail("there is already a node named '{}'", id);
    // Hugin leaves the states of numbered and interval nodes without names.
    const bool are_named = std::set<std::string_view>(states.begin(), states.end()).size() == states.size();
    scanner_.locate_errors([&] {
      are_named ? network_.model().add_variable(name, states)
                : network_.model().add_variable(name, std::ssize(states));
    });
  }

  void parse_potential() {
    std::vector<Variable> family;
    const auto add_node = [&] {
      const std::string_view id = read_identifier();
      if (!nodes_.contains(id)) scanner_.fail("unknown node '{}'", id);
      family.push_back(nodes_[id]);
    };
    scanner_.expect("(");
    add_node();
    if (!scanner_.accept(")")) {
      for (scanner_.expect("|"); !scanner_.accept(")"); scanner_.accept(",")) add_node();
    }
    const std::vector<Variable> scope = scanner_.locate_errors([&] { return network_.begin_table(family); });
    bool has_data = false;
    parse_attributes([&](std::string_view attribute) {
      if (attribute != "data") return false;
      if (std::exchange(has_data, true)) scanner_.fail("a potential has its data twice");
      parse_data();
      scanner_.locate_errors([&] { network_.add_table(scope, energies_); });
      return true;
    });
    if (!has_data)
      scanner_.fail("the potential of '{}' has no data; expressions are not evaluated",
                    network_.model().name(family[0]));
  }

  void parse_data() {
    energies_.clear();
    Index depth = 0;
    do {
      if (scanner_.accept("(")) {
        ++depth;
      } else if (depth > 0 && scanner_.accept(")")) {
        --depth;
      } else {
        energies_.push_back(scanner_.read_probability_energy());
      }
    } while (depth > 0);
  }

  Scanner scanner_;
  NetworkBuilder network_;
  std::unordered_map<std::string_view, Variable> nodes_;
  std::vector<double> energies_;
};

}  // namespace

Model parse_hugin(std::string_view text, std::string_view file) { return HuginParser(text, file).parse(); }

}  // namespace factorloom
