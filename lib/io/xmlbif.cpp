#include <pugixml.hpp>

#include "bayesian_network.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/text.hpp"
#include "scanner.hpp"
#include "table_writing.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

bool has_tag(pugi::xml_node node, std::string_view tag) { return equal_ignoring_case(node.name(), tag); }

// Comments may split an element's text into several nodes.
std::string get_element_text(pugi::xml_node element) {
  std::string text;
  for (const pugi::xml_node piece : element.children()) {
    if (piece.type() == pugi::node_element) fail("<{}> cannot hold <{}>", element.name(), piece.name());
    text += piece.value();
  }
  return std::string(trim(text));
}

class XmlbifParser {
 public:
  XmlbifParser(std::string_view text, std::string_view file)
      : text_(text), file_(file), network_(std::ssize(text)) {}

  Model parse() {
    try {
      const pugi::xml_parse_result parsed =
          document_.load_buffer(text_.data(), text_.size(), pugi::parse_default | pugi::parse_ws_pcdata);
      offset_ = parsed.offset;
      require(static_cast<bool>(parsed), "invalid XML: {}", parsed.description());
      const pugi::xml_node network = get_unique_child(get_unique_child(document_, "BIF"), "NETWORK");
      for (const pugi::xml_node node : network.children()) {
        if (has_tag(node, "VARIABLE")) add_variable(set_error_location(node));
      }
      for (const pugi::xml_node node : network.children()) {
        if (has_tag(node, "DEFINITION") || has_tag(node, "PROBABILITY")) add_table(set_error_location(node));
      }
      offset_ = std::ssize(text_);
      return network_.finish();
    } catch (const Error& error) {
      fail("{}:{}: {}", file_, get_line_number(text_.substr(0, offset_)), error.what());
    }
  }

 private:
  // Later errors give the line of `node`.
  pugi::xml_node set_error_location(pugi::xml_node node) {
    offset_ = node.offset_debug();
    return node;
  }

  pugi::xml_node get_unique_child(pugi::xml_node parent, std::string_view tag) {
    pugi::xml_node found;
    for (const pugi::xml_node node : parent.children()) {
      if (has_tag(node, tag))
        require(!std::exchange(found, set_error_location(node)), "there is a second <{}>", tag);
    }
    if (!found) set_error_location(parent);
    require(!found.empty(), "<{}> is missing", tag);
    return found;
  }

  void add_variable(pugi::xml_node variable) {
    for (const pugi::xml_attribute attribute : variable.attributes()) {
      const std::string type = lower_case(attribute.value());
      require(!equal_ignoring_case(attribute.name(), "TYPE") || (type != "decision" && type != "utility"),
              "only chance variables are supported, not {} ones", type);
    }
    std::vector<std::string> states;
    for (const pugi::xml_node node : variable.children()) {
      if (has_tag(node, "OUTCOME") || has_tag(node, "VALUE")) states.push_back(get_element_text(node));
    }
    network_.model().add_variable(get_element_text(get_unique_child(variable, "NAME")), std::move(states));
  }

  void add_table(pugi::xml_node definition) {
    const Model& model = network_.model();
    std::vector<Variable> family{model.find_variable(get_element_text(get_unique_child(definition, "FOR")))};
    for (const pugi::xml_node node : definition.children()) {
      if (has_tag(node, "GIVEN"))
        family.push_back(model.find_variable(get_element_text(set_error_location(node))));
    }
    const std::vector<Variable> scope = network_.begin_table(std::move(family));
    const std::string table = get_element_text(get_unique_child(definition, "TABLE"));
    constexpr std::string_view whitespace = " \t\r\n";
    std::vector<double> energies;
    for (std::size_t begin = 0; begin < table.size();) {
      const std::size_t end = table.find_first_of(whitespace, begin);
      energies.push_back(parse_probability_energy(std::string_view(table).substr(begin, end - begin)));
      begin = table.find_first_not_of(whitespace, end);
    }
    network_.add_table(scope, energies);
  }

  std::string_view text_;
  std::string_view file_;
  pugi::xml_document document_;
  NetworkBuilder network_;
  Index offset_ = 0;
};

void append_name(pugi::xml_node parent, const char* tag, const std::string& name) {
  json::require_utf8(name);
  if (name != trim(name) || std::ranges::any_of(name, [](unsigned char c) { return c < ' '; }))
    fail("XMLBIF cannot hold the name {}", quote_token(name));
  parent.append_child(tag).text() = name.c_str();
}

struct StringWriter final : pugi::xml_writer {
  void write(const void* data, std::size_t size) override {
    text.append(static_cast<const char*>(data), size);
  }
  std::string text;
};

}  // namespace

Model parse_xmlbif(std::string_view text, std::string_view file) { return XmlbifParser(text, file).parse(); }

std::string format_xmlbif(const Model& model) {
  const std::vector<Conditional> conditionals = get_conditionals(model);
  const std::vector<std::string> names = get_network_names(model);
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("BIF");
  root.append_attribute("VERSION") = "0.3";
  pugi::xml_node network = root.append_child("NETWORK");
  append_name(network, "NAME", "unknown");
  for (Variable v = 0; v < model.variable_count(); ++v) {
    pugi::xml_node variable = network.append_child("VARIABLE");
    variable.append_attribute("TYPE") = "nature";
    append_name(variable, "NAME", names[v]);
    for (Label l = 0; l < model.label_count(v); ++l) append_name(variable, "OUTCOME", model.label_name(v, l));
    variable.append_child("PROPERTY");  // aGrUM requires this element.
  }
  for (Variable v = 0; v < model.variable_count(); ++v) {
    pugi::xml_node definition = network.append_child("DEFINITION");
    append_name(definition, "FOR", names[v]);
    for (const Variable parent : conditionals[v].parents) append_name(definition, "GIVEN", names[parent]);
    std::string table;
    for (const double energy : conditionals[v].energies)
      append_probability(table += table.empty() ? "" : " ", energy);
    definition.append_child("TABLE").text() = table.c_str();
  }
  StringWriter writer;
  document.save(writer, "  ");
  return std::move(writer.text);
}

}  // namespace factorloom
