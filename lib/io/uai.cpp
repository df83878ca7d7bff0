#include "factorloom/io/uai.hpp"

#include "factor_collector.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/text.hpp"
#include "join.hpp"
#include "scanner.hpp"
#include "table_writing.hpp"

namespace factorloom {
namespace {

ScopeList parse_scopes(Scanner& scanner, const Model& model) {
  ScopeList scopes;
  std::vector<Variable> scope;
  std::vector<Index> last_factor(model.variable_count(), -1);
  for (Index factor = 0, factors = scanner.read_count("the number of factors"); factor < factors; ++factor) {
    scope.resize(scanner.read_integer("the size of a scope", 0, model.variable_count()));
    for (Variable& v : scope) {
      v = static_cast<Variable>(scanner.read_integer("a variable of a scope", 0, model.variable_count() - 1));
      if (std::exchange(last_factor[v], factor) == factor)
        scanner.fail("variable {} occurs twice in the scope of factor {}", v, factor);
    }
    scopes.append(scope);
  }
  return scopes;
}

// toulbar2 cannot read "-inf", so the logarithm of zero is written as -forbidding_energy.
constexpr double forbidding_energy = 1e300;

double read_logarithm_energy(Scanner& scanner) {
  const std::string_view token = scanner.read_token("a logarithm");
  const double logarithm = parse_number(token).value_or(NAN);
  if (!(logarithm < infinity)) scanner.fail("expected a logarithm, not {}", quote_token(token));
  return logarithm <= -forbidding_energy ? infinity : 0 - logarithm;
}

void append_logarithm(std::string& text, double energy) {
  require(energy < forbidding_energy || energy == infinity, "the energy {} would be read as forbidden",
          energy);
  text += fmt::format("{}", 0 - std::min(energy, forbidding_energy));
}

Model parse_tables(std::string_view text, std::string_view file, bool has_logarithms) {
  Scanner scanner(text, file, {});
  if (!scanner.accept("MARKOV") && !scanner.accept("BAYES")) {
    scanner.fail("a UAI model starts with MARKOV or BAYES, not {}",
                 quote_token(scanner.read_token("MARKOV or BAYES")));
  }
  Model model;
  for (Index remaining = scanner.read_count("the number of variables"); remaining > 0; --remaining) {
    const Index states = scanner.read_integer("a variable's number of states", 1, max_labels_in_file);
    scanner.locate_errors([&] { add_declared_variable(model, states); });
  }
  const std::vector<Label> counts = model.label_counts();
  const ScopeList scopes = parse_scopes(scanner, model);
  std::vector<double> energies;
  for (Index factor = 0; factor < scopes.size(); ++factor) {
    double expected_size = 1;
    for (const Variable v : scopes[factor]) expected_size *= counts[v];
    const std::string_view size = scanner.peek();
    if (parse_number(size) != expected_size) {
      scanner.read_token("the size of a table");
      scanner.fail("wrong table size: factor {} needs {} entries, not {}", factor, expected_size,
                   quote_token(size));
    }
    energies.resize(scanner.read_count("the size of a table"));
    for (double& energy : energies)
      energy = has_logarithms ? read_logarithm_energy(scanner) : scanner.read_probability_energy();
    model.add_table(scopes[factor], energies);
  }
  if (!scanner.at_end())
    scanner.fail("{} follows the last table; is a count or a table size wrong?",
                 quote_token(scanner.read_token("")));
  return model;
}

std::string format_tables(const Model& model, void (*append_entry)(std::string&, double)) {
  std::string scopes;
  std::string tables;
  Index factors = 0;
  for_each_table(model, [&](const FactorTable& table) {
    ++factors;
    scopes += fmt::format("{} {}\n", table.scope.size(), join(table.scope, " "));
    tables += fmt::format("\n{}\n", table.energies.size());
    for (const double energy : table.energies) append_entry(tables += ' ', energy);
    tables += '\n';
  });
  return fmt::format("MARKOV\n{}\n{}\n{}\n{}{}", model.variable_count(), join(model.label_counts(), " "),
                     factors, scopes, tables);
}

}  // namespace

Model parse_uai(std::string_view text, std::string_view file) { return parse_tables(text, file, false); }
Model parse_log_uai(std::string_view text, std::string_view file) { return parse_tables(text, file, true); }
std::string format_uai(const Model& model) { return format_tables(model, append_probability); }
std::string format_log_uai(const Model& model) { return format_tables(model, append_logarithm); }

}  // namespace factorloom
