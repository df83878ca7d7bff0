#include "commands.hpp"
#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/io/model_file.hpp"

namespace factorloom::cli {
namespace {

int run_convert(const Invocation& arguments) {
  const bool keeps_names = format_keeps_names(arguments.text("OUT"));
  const auto [model, upper_bound] = read_model_file(arguments.text("IN"));
  write_model(arguments.text("OUT"), model);
  if (model.has_names() && !keeps_names)
    fmt::print(stderr, "note: this format has no names; variables and states keep their order\n");
  if (upper_bound < infinity)
    fmt::print(stderr, "note: the upper bound of {} on the total cost is not kept\n", upper_bound);
  if (arguments.json()) {
    json::Object output(json::Style::report);
    output.add_integer("variables", model.variable_count()).add_integer("factors", model.factor_count());
    fmt::print("{}\n", output.finish());
  } else {
    fmt::print("wrote {} variables and {} factors to {}\n", model.variable_count(), model.factor_count(),
               arguments.text("OUT"));
  }
  return 0;
}

}  // namespace

Command make_convert_command() {
  return {
      .name = "convert",
      .summary = "Write a model file in another format",
      .parameters = {{"IN", "A model file", Parameter::Kind::required},
                     {"OUT", "The output file; its extension selects the format", Parameter::Kind::required}},
      .runs_inference = false,
      .run = run_convert};
}

}  // namespace factorloom::cli
