#include <ranges>

#include "factor_collector.hpp"
#include "factorloom/io/model_file.hpp"
#include "join.hpp"
#include "scanner.hpp"
#include "table_writing.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

// Variables are declared only by the factors, and ordered by ID, so the file is read twice.
class LibdaiParser {
 public:
  LibdaiParser(std::string_view text, std::string_view file)
      : start_(text, file, {}), scanner_(start_), factors_(model_, std::ssize(text)) {}

  Model parse() {
    for_each_factor([&](Index entries) {
      for (Index token = 0; token < 2 * entries; ++token) scanner_.read_token("an entry of a table");
    });
    add_variables();
    scanner_ = start_;
    for_each_factor([&](Index entries) { add_factor(entries); });
    return std::move(model_);
  }

 private:
  struct Declaration {
    Label count = 0;
    Variable variable = 0;
  };

  // Reads each factor's variables, and leaves its entries to `read_entries`.
  template <class Read>
  void for_each_factor(const Read& read_entries) {
    for (Index remaining = scanner_.read_count("the number of factors"); remaining > 0; --remaining) {
      variable_ids_.resize(scanner_.read_count("the number of variables of a factor"));
      for (Index& id : variable_ids_) id = scanner_.read_integer("a variable's number", 0, Index{1} << 62);
      scope_.clear();
      for (const Index id : variable_ids_) {
        const auto count =
            static_cast<Label>(scanner_.read_integer("a variable's number of states", 1, max_labels_in_file));
        const Declaration& declaration = declarations_.try_emplace(id, Declaration{count}).first->second;
        if (declaration.count != count)
          scanner_.fail("variable {} has {} states here, but {} earlier", id, count, declaration.count);
        scope_.push_back(declaration.variable);
      }
      read_entries(scanner_.read_count("the number of entries"));
    }
    if (!scanner_.at_end())
      scanner_.fail("{} follows the last factor; is a count wrong?", quote_token(scanner_.read_token("")));
  }

  void add_variables() {
    std::vector<Index> ids;
    Index labels = 0;
    for (const auto& [id, declaration] : declarations_) {
      ids.push_back(id);
      labels += declaration.count;
    }
    if (labels > max_labels_in_file)
      scanner_.fail("there are more than {} states in total", max_labels_in_file);
    std::ranges::sort(ids);
    const bool has_gaps = !ids.empty() && ids.back() >= std::ssize(ids);
    for (const Index id : ids) {
      Declaration& declaration = declarations_[id];
      declaration.variable = has_gaps ? model_.add_variable(std::to_string(id), declaration.count)
                                      : model_.add_variable(declaration.count);
    }
  }

  void add_factor(Index entries) {
    SparseTable sparse_table{model_.label_counts(scope_), infinity};
    const double size = table_size(sparse_table.counts);
    if (size > 0x1p53 || scope_.size() > 64)
      scanner_.fail("a factor may have at most 64 variables and 2^53 entries");
    for (Index entry = 0; entry < entries; ++entry) {
      const Index position = scanner_.read_integer("the index of an entry", 0, static_cast<Index>(size) - 1);
      sparse_table.append_first_fastest(position, scanner_.read_probability_energy());
    }
    scanner_.locate_errors([&] { factors_.add(scope_, std::move(sparse_table)); });
  }

  Scanner start_;
  Scanner scanner_;
  Model model_;
  FactorCollector factors_;
  std::unordered_map<Index, Declaration> declarations_;
  std::vector<Index> variable_ids_;
  std::vector<Variable> scope_;
};

}  // namespace

Model parse_libdai(std::string_view text, std::string_view file) { return LibdaiParser(text, file).parse(); }

std::string format_libdai(const Model& model) {
  std::string body;
  Index factors = 0;
  std::vector<bool> is_declared(model.variable_count());
  // libDAI tables have the first variable changing fastest, so the scope is reversed.
  const auto write = [&](const FactorTable& table) {
    ++factors;
    for (const Variable v : table.scope) is_declared[v] = true;
    body += fmt::format("\n{}\n{}\n{}\n{}\n", table.scope.size(), join(std::views::reverse(table.scope), " "),
                        join(std::views::reverse(table.counts), " "),
                        std::ssize(table.energies) - std::ranges::count(table.energies, infinity));
    for (Index i = 0; i < std::ssize(table.energies); ++i) {
      if (table.energies[i] == infinity) continue;
      body += fmt::format("{} ", i);
      append_probability(body, table.energies[i]);
      body += '\n';
    }
  };
  for_each_table(model, write);
  for (Variable v = 0; v < model.variable_count(); ++v) {
    if (is_declared[v]) continue;
    const Label count = model.label_count(v);
    write({Scope(&v, 1), std::span(&count, 1), std::vector<double>(count)});
  }
  return fmt::format("{}\n{}", factors, body);
}

}  // namespace factorloom
