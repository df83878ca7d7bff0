// UAI evidence and result files.
#include "factorloom/io/uai.hpp"
#include "factorloom/text.hpp"
#include "join.hpp"
#include "scanner.hpp"

namespace factorloom {
namespace {

Index count_remaining_tokens(Scanner scanner) {
  Index count = 0;
  for (; !scanner.at_end(); ++count) scanner.read_token("");
  return count;
}

std::string format_labeling_line(Labels labels) {
  return fmt::format("{} {}\n", labels.size(), join(labels, " "));
}

// Skips the sample count that precedes the `expected` tokens in the 2010 dialect.
void skip_sample_count(Scanner& scanner, Index expected) {
  if (count_remaining_tokens(scanner) == expected + 1) scanner.read_integer("the number of samples", 1, 1);
}

}  // namespace

Evidence parse_uai_evidence(std::string_view text, std::string_view file, const Model& model) {
  Scanner scanner(text, file, {});
  if (scanner.at_end()) return {};
  // A leading 1 occurs in both dialects; the parity of the token count distinguishes them.
  if (count_remaining_tokens(scanner) % 2 == 0 &&
      scanner.read_integer("the number of observations or samples", 0, Index{1} << 40) != 1) {
    scanner.fail("the count does not match the numbers that follow, or there are several samples; give one");
  }
  const Index count = scanner.read_integer("the number of observations", 0, Index{1} << 40);
  if (const Index pairs = count_remaining_tokens(scanner) / 2; pairs != count) {
    scanner.fail("the file declares {} observations but holds {}", count, pairs);
  }
  Evidence evidence(count);
  for (auto& [variable, label] : evidence) {
    variable =
        static_cast<Variable>(scanner.read_integer("an observed variable", 0, model.variable_count() - 1));
    const Index state = scanner.read_integer("a state", -(Index{1} << 40), Index{1} << 40);
    if (state < 0 || state >= model.label_count(variable)) {
      scanner.fail("unknown state {} of variable {}, which has states 0 to {}", state, variable,
                   model.label_count(variable) - 1);
    }
    label = static_cast<Label>(state);
  }
  return evidence;
}

std::string format_uai_result(const Result& result, Task task) {
  if (task == Task::log_z) return fmt::format("PR\n{}\n", result.log_z.value_or(NAN) / std::log(10.0));
  if (task == Task::map) return "MAP\n" + format_labeling_line(result.labels);
  std::string body;
  if (task == Task::samples || task == Task::m_best) {
    for (const Labeling& labeling : result.labelings) body += format_labeling_line(labeling.labels);
    return "MAP\n" + body;
  }
  if (task == Task::marginal_map) {
    for (Index v = 0; v < std::ssize(result.labels); ++v) {
      if (result.labels[v] >= 0) body += fmt::format(" {} {}", v, result.labels[v]);
    }
    return fmt::format("MMAP\n{}{}\n", std::ssize(result.labels) - std::ranges::count(result.labels, -1),
                       body);
  }
  require(task == Task::marginals, "UAI has no result format for {}", to_string(task));
  for (Variable v = 0; v < result.marginals.size(); ++v) {
    body += fmt::format(" {} {}", result.marginals[v].size(), join(result.marginals[v], " "));
  }
  return fmt::format("MAR\n{}{}\n", result.marginals.size(), body);
}

Result parse_uai_result(std::string_view text, std::string_view file, const Model& model) {
  Scanner scanner(text, file, {});
  Result result{.status = Status::approximate};
  const Variable variables = model.variable_count();
  if (scanner.accept("PR")) {
    skip_sample_count(scanner, 1);
    const std::string_view token = scanner.read_token("log10 Z");
    if (!parse_number(token)) scanner.fail("expected log10 Z, not {}", quote_token(token));
    result.log_z = *parse_number(token) * std::log(10.0);
  } else if (scanner.accept("MAP") || scanner.accept("MPE")) {
    skip_sample_count(scanner, 1 + variables);
    scanner.read_integer("the number of variables", variables, variables);
    for (const Label count : model.label_counts())
      result.labels.push_back(static_cast<Label>(scanner.read_integer("a state", 0, count - 1)));
    result.energy = model.energy(result.labels);
  } else if (scanner.accept("MAR")) {
    skip_sample_count(scanner, 1 + variables + model.total_label_count());
    scanner.read_integer("the number of variables", variables, variables);
    result.marginals = LabelTable(LabelLayout(model));
    for (Variable v = 0; v < variables; ++v) {
      scanner.read_integer("a variable's number of states", model.label_count(v), model.label_count(v));
      for (double& probability : result.marginals[v])
        probability = std::exp(-scanner.read_probability_energy());
    }
  } else {
    scanner.fail("a UAI result starts with MAP, MPE, MAR or PR, not {}",
                 quote_token(scanner.read_token("a heading")));
  }
  if (!scanner.at_end()) scanner.fail("{} follows the result", quote_token(scanner.read_token("")));
  return result;
}

}  // namespace factorloom
