// Generates the tables of docs/solvers.md from the registry, and fails if that page differs. With the
// argument
// --write it updates the page.
#include <fmt/format.h>

#include "factorloom/factorloom.hpp"
#include "factorloom/io/file.hpp"

using namespace factorloom;

namespace {

struct Kind {
  std::string name;
  Model model;
};

template <class P>
Model make_model(const Shape& sites, const Shape& labels, Scopes (*scopes)(const Block&), P potential) {
  Model model;
  model.add(scopes(model.add_block(sites, labels)), std::move(potential));
  return model;
}

// Too large to enumerate, so that a solver accepts them only for their structure.
std::vector<Kind> make_kinds() {
  const Shape grid{64, 64};
  const GaussianKernel blur({400, 400}, {.position_widths = {3}});
  return {{"Table chain", make_model(1000, 2, neighbours, Table({2, 2}, {0, 1, 3, 5}))},
          {"Table grid", make_model(grid, 3, neighbours, Table({3, 3}, {2, 1, 0, 0, 3, 1, 1, 0, 2}))},
          {"Binary Potts grid", make_model(grid, 2, neighbours, potts())},
          {"Linear grid", make_model(grid, 16, neighbours, linear())},
          {"Truncated grid", make_model(grid, 16, neighbours, linear(1, 3))},
          {"Deformation chain", make_model(6, {480, 640}, neighbours, Deformation({480, 640}, 0.1))},
          {"Dense Gaussian", make_model({400, 400}, 5, all_pairs, GaussianPairs(blur, 1))},
          {"All-different", make_model(100, 100, whole, AllDifferent(100))},
          {"Cardinality", make_model(1000, 2, whole, count_between(300, 700))},
          {"Sparse pattern", make_model(50, 4, whole, SparsePattern(50, std::vector<Label>(50), {0}, 1))},
          {"Convexity", make_model(1000, 2, whole, convexity())}};
}

// Lists the solvers whose verdict on the task has this fit.
std::string list_solvers(const Model& model, Task task, Fit fit) {
  std::vector<std::string> names;
  for (const SolverEntry& entry : builtin_solvers().solvers()) {
    const auto solver = builtin_solvers().solver(entry.name);
    if (entry.name != "auto" &&
        solver->check(model, {.task = task}, {.memory_limit = 4e9, .threads = 1}).fit == fit)
      names.push_back(fmt::format("`{}`", entry.name));
  }
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

std::string format_model_table(Task task) {
  std::string table = "| Model | Exact | Approximate |\n| --- | --- | --- |\n";
  for (const auto& [name, model] : make_kinds()) {
    table += fmt::format("| {} | {} | {} |\n", name, list_solvers(model, task, Fit::exact),
                         list_solvers(model, task, Fit::approximate));
  }
  return table;
}

std::string format_solver_table() {
  std::string table = "| Solver | Purpose | Tasks |\n| --- | --- | --- |\n";
  for (const SolverEntry& entry : builtin_solvers().solvers()) {
    std::vector<std::string_view> tasks;
    for (const Task task : entry.traits.tasks) tasks.push_back(to_string(task));
    if (tasks.empty()) tasks = {"all"};
    table += fmt::format("| `{}` | {} | {} |\n", entry.name, entry.summary, fmt::join(tasks, ", "));
  }
  return table;
}

std::string format_option_table() {
  std::string table = "| Solver | Option | Default | Values | Meaning |\n| --- | --- | --- | --- | --- |\n";
  for (const SolverEntry& entry : builtin_solvers().solvers()) {
    OptionReader reader("");
    entry.make(reader, builtin_solvers());
    for (const auto& [key, default_value, help, type, constraint] : reader.options()) {
      const std::string values = type == "choice"     ? constraint
                                 : constraint.empty() ? type
                                                      : type + " " + constraint;
      table += fmt::format("| `{}` | `{}` | {} | {} | {} |\n", entry.name, key, default_value, values, help);
    }
  }
  return table;
}

// Replaces the table that follows the comment with this name.
void replace_table(std::string& page, std::string_view name, const std::string& table) {
  const std::string marker = fmt::format("<!-- generated: {} -->\n", name);
  require(page.contains(marker), "the page lacks the line {}", marker);
  const std::size_t begin = page.find(marker) + marker.size();
  page.replace(begin, page.find("\n\n", begin - 1) + 1 - begin, table);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view source = __FILE__;
  const std::string path = fmt::format("{}/../solvers.md", source.substr(0, source.rfind('/')));
  const std::string current = read_file(path);
  std::string page = current;
  replace_table(page, "solvers", format_solver_table());
  replace_table(page, "map", format_model_table(Task::map));
  replace_table(page, "marginals", format_model_table(Task::marginals));
  replace_table(page, "options", format_option_table());
  if (argc > 1 && std::string_view(argv[1]) == "--write") {
    write_file(path, page);
  } else if (page != current) {
    fmt::print("{} is out of date; run this program with --write\n", path);
    return 1;
  }
}
