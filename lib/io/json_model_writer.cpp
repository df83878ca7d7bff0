#include <algorithm>
#include <map>

#include "factorloom/io/json_model.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/toolkit/operations.hpp"
#include "json_potentials.hpp"

namespace factorloom {
namespace json {
namespace {

Object& add_label_space(Object& object, const Shape& labels) {
  return labels.rank() == 1 ? object.add_integer("labels", labels.size())
                            : object.add_integers("label_shape", labels.extents());
}

class Writer {
 public:
  explicit Writer(const Model& model) : model_(model) {}

  std::string write() {
    write_variables();
    for (const Unaries& unaries : model_.unaries()) write_unaries(unaries);
    for (const Group& group : model_.groups()) write_group(group);
    std::vector<std::string> kernels;
    for (const GaussianKernel& kernel : kernels_) kernels.push_back(write_kernel(kernel));

    std::string text =
        fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {}", format_name, format_version);
    const auto append = [&](std::string_view key, std::vector<std::string>& lines) {
      if (lines.empty()) return;
      text.append(",\n  \"").append(key).append("\": [");
      for (std::string& line : lines)
        text.append(&line == lines.data() ? "\n    " : ",\n    ").append(std::exchange(line, {}));
      text += "\n  ]";
    };
    append("variables", variables_);
    append("unaries", unaries_);
    append("kernels", kernels);
    append("factors", factors_);
    text += "\n}\n";
    return text;
  }

 private:
  bool is_named(Variable v) const {
    return model_.has_names() && (!model_.label_names(v).empty() || model_.name(v) != std::to_string(v));
  }

  void write_variables() {
    Variable next = 0;
    for (const Block& block : model_.blocks()) {
      write_single_variables(next, block.first);
      entries_.try_emplace(format_block(block), std::ssize(variables_));
      Object entry;
      block.size() == 1 && is_named(block.first) ? entry.add_string("name", model_.name(block.first))
                                                 : entry.add_integers("shape", block.shape.extents());
      variables_.push_back(add_label_space(entry, block.labels).finish());
      next = static_cast<Variable>(block.first + block.size());
    }
    write_single_variables(next, model_.variable_count());
  }

  void write_single_variables(Variable next, Variable end) {
    while (next < end) {
      const Variable first = next++;
      const Label labels = model_.label_count(first);
      Object entry;
      if (is_named(first)) {
        entry.add_string("name", model_.name(first));
      } else {
        while (next < end && !is_named(next) && model_.label_count(next) == labels) ++next;
        if (next - first > 1) entry.add_integer("count", next - first);
      }
      const auto& names = model_.label_names(first);
      variables_.push_back(
          entry.add_json("labels", names.empty() ? std::to_string(labels) : format_strings(names)).finish());
    }
  }

  static std::string format_block(const Block& block) {
    Object view;
    view.add_integer("first", block.first).add_integers("shape", block.shape.extents());
    return add_label_space(view, block.labels).finish();
  }

  // Returns the index of the block in "variables", or an inline description if it has no entry there.
  std::string format_reference(const Block& block) const {
    const auto entry = entries_.find(format_block(block));
    return entry != entries_.end() ? std::to_string(entry->second) : format_block(block);
  }

  std::string format_reference(Scope scope) const {
    if (!std::ranges::all_of(scope, [&](Variable v) { return is_named(v); })) return format_integers(scope);
    std::vector<std::string> names;
    for (const Variable v : scope) names.push_back(quote(model_.name(v)));
    return format_list(names);
  }

  void write_unaries(const Unaries& unaries) {
    const auto& [block, energies] = unaries;
    if (block.size() == 0) return;
    Object entry;
    if (block.shape.rank() == 0 && block.labels == model_.label_space(block.first)) {
      entry.add_json("variable",
                     is_named(block.first) ? quote(model_.name(block.first)) : std::to_string(block.first));
    } else {
      entry.add_json("block", format_reference(block));
    }
    unaries_.push_back(entry.add_array("energies", energies).finish());
  }

  void add_scopes(const Scopes& scopes, Object& entry) const {
    std::vector<std::string> items;
    if (const Stencil* stencil = scopes.stencil()) {
      const int rank = stencil->block.shape.rank();
      for (const Shape::Point& step : stencil->steps)
        items.push_back(format_integers(std::span(step).first(rank)));
      entry.add_json("grid", format_reference(stencil->block)).add_json("steps", format_list(items));
    } else if (const AllPairs* pairs = scopes.pairs()) {
      items.push_back(format_reference(pairs->first));
      if (!pairs->within_one_block()) items.push_back(format_reference(pairs->second));
      entry.add_json("all_pairs", format_list(items));
    } else {
      scopes.for_each([&](Index, Scope scope) { items.push_back(format_reference(scope)); });
      const std::vector<Index>& numbers = scopes.list()->numbers;
      items.size() == 1 && numbers.empty() ? entry.add_json("scope", items[0])
                                           : entry.add_json("scopes", format_list(items));
      if (!numbers.empty()) entry.add_integers("numbers", numbers);
    }
  }

  void write_group(const Group& group) {
    Object entry;
    if (!write_potential(*group.potential, entry, kernels_)) return write_as_tables(group);
    add_scopes(group.scopes, entry);
    factors_.push_back(entry.add_array("weights", group.weights).finish());
  }

  std::vector<double> allocate_table(const Group& group, double entries) {
    require((table_entries_ += entries) <= max_entries_in_file,
            "the format holds {} factors only as tables, and with those the model has more than {} entries",
            group.potential->name(), max_entries_in_file);
    return std::vector<double>(static_cast<Index>(entries));
  }

  void write_as_tables(const Group& group) {
    std::optional<std::vector<Label>> counts;
    bool is_uniform = true;
    group.scopes.for_each_representative([&](Index, Scope scope) {
      if (!counts) counts = model_.label_counts(scope);
      is_uniform = is_uniform && *counts == model_.label_counts(scope);
    });
    if (!counts) return;
    const bool is_shared = !group.potential->varies_by_factor();
    const ScopeList* scope_list = group.scopes.list();
    if (scope_list != nullptr &&
        (!is_uniform || (!is_shared && (group.weights.empty() || !scope_list->numbers.empty()))))
      return write_separate_tables(group);

    const double size = table_size(*counts);
    std::vector<double> energies =
        allocate_table(group, size * (is_shared ? 1 : group.scopes.factor_index_bound()));
    const auto fill = [&](Index factor, Scope) {
      tabulate(*group.potential, factor, 1, *counts, &energies[factor * static_cast<Index>(size)]);
    };
    is_shared ? fill(0, {}) : group.scopes.for_each(fill);
    Object entry;
    add_scopes(group.scopes, entry.add_string("type", "table"));
    factors_.push_back(entry.add_numbers("energies", energies).add_array("weights", group.weights).finish());
  }

  void write_separate_tables(const Group& group) {
    group.scopes.for_each([&](Index factor, Scope scope) {
      const std::vector<Label> counts = model_.label_counts(scope);
      std::vector<double> energies = allocate_table(group, table_size(counts));
      tabulate(*group.potential, factor, group.weight(factor), counts, energies.data());
      factors_.push_back(Object()
                             .add_string("type", "table")
                             .add_json("scope", format_reference(scope))
                             .add_numbers("energies", energies)
                             .finish());
    });
  }

  const Model& model_;
  std::map<std::string, Index> entries_;  // The index of each block in "variables".
  Kernels kernels_;
  double table_entries_ = 0;
  std::vector<std::string> variables_;
  std::vector<std::string> unaries_;
  std::vector<std::string> factors_;
};

}  // namespace
}  // namespace json

std::string format_json_model(const Model& model) { return json::Writer(model).write(); }

}  // namespace factorloom
