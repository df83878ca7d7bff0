// factorloom --plugin libspread.so agree 2 3 9
#include "cheapest.hpp"
#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/text.hpp"
#include "spread.hpp"

using namespace factorloom;

namespace {

// Moves marks from 0 to 10 closer together, at the square of each move and 4 for each point of spread.
int agree(const cli::Invocation& invocation) {
  require(invocation.has("MARK"), "agree needs some marks");
  const cli::Inference inference(invocation);
  std::vector<double> unaries;
  for (const std::string& text : invocation.texts("MARK")) {
    const auto mark = parse_number(text);
    require(mark.has_value(), "'{}' is not a mark", text);
    for (Label label = 0; label <= 10; ++label) unaries.push_back((label - *mark) * (label - *mark));
  }
  Model model;
  const Block marks = model.add_block(std::ssize(invocation.texts("MARK")), 11);
  model.set_unaries(marks, std::move(unaries));
  model.add(whole(marks), example::Spread(), {4});

  const Result result = inference.solve(model);
  cli::Report report(result);
  report.add("labels", result.labels);
  for (const Label label : result.labels) report.say(std::to_string(label));
  return report.print(invocation);
}

}  // namespace

FACTORLOOM_PLUGIN(registry) {
  registry.add(
      {.name = "cheapest",
       .summary = "the lowest unary of each variable",
       .make = [](OptionReader&, const Registry&) { return std::make_unique<example::Cheapest>(); }});
  registry.add({.name = "agree",
                .summary = "Bring marks closer together",
                .parameters = {{"MARK", "From 0 to 10", Parameter::Kind::repeated}},
                .run = agree});
}
