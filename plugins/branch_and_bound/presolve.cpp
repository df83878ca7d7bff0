#include "presolve.hpp"

#include <algorithm>

#include "dominance.hpp"

namespace factorloom::search::bnb {
namespace {

constexpr int max_passes = 40;

// Selects and orders the presolve rules.
class Presolver {
 public:
  Presolver(PresolveModel& model, WorkCounter& counter)
      : model_(model), counter_(counter), visits_(model.size()) {}

  void run(const PresolveOptions& options) {
    for (int v = 0; v < model_.size() && model_.is_feasible(); ++v) model_.shrink(v);
    for (int f = 0; f < model_.factor_count() && options.merge_factors; ++f) model_.merge_into_superset(f);
    // Cheap eliminations come first, because they make the others cheaper.
    for (int limit = 0;; limit = std::min(options.table_limit, std::max(16, 2 * limit))) {
      run_passes(limit);
      if (limit >= options.table_limit) break;
    }
  }

 private:
  void run_passes(int limit) {
    bool has_changed = true;
    for (int pass = 0; has_changed && pass < max_passes; ++pass) {
      has_changed = false;
      for (int i = 0; i < model_.size() && model_.is_feasible(); ++i) {
        const int v = pass % 2 == 0 ? i : model_.size() - 1 - i;
        const bool changed = model_.has_changed(v);
        if (model_.is_removed(v) || (!changed && pass > 0)) continue;
        has_changed = true;
        if (changed) revise(v);
        if (model_.is_feasible() && !(changed && substitute_if_determined(v))) eliminate_if_cheap(v, limit);
      }
    }
  }

  void revise(int v) {
    Index entries = 0;
    tables_.clear();
    for (const int f : model_.get_factors(v)) {
      tables_.push_back(model_.get_slices(f, v));
      entries += model_.entry_count(f);
    }
    const std::span costs = model_.unaries(v);
    for (const TableSlices& table : tables_) {
      for (Index l = 0; l < table.count; ++l) {
        if (table.all_of([&](const double* entry) { return entry[l * table.inner] == infinity; }))
          costs[l] = infinity;
      }
    }
    // On large tables, the dominance test is too expensive to repeat.
    if (costs.size() > 1 && entries * visits_[v]++ < 4096) {
      remove_dominated(costs, tables_, model_.hint(v));
      counter_.add_work(2.0 * static_cast<double>(entries));
    }
    counter_.add_work(30 + 40.0 * static_cast<double>(tables_.size()));
    model_.shrink(v);
    if (model_.is_feasible()) model_.detach(v);
  }

  // Substitutes a neighbor for the variable if a hard constraint makes the variable a function of it.
  bool substitute_if_determined(int v) {
    for (const int f : model_.get_factors(v)) {
      const std::span scope = model_.scope(f);
      const int other = scope[scope[0] == v ? 1 : 0];
      if (scope.size() > 2 || model_.label_count(other) != model_.label_count(v)) continue;
      const TableSlices table = model_.get_slices(f, other);
      images_.assign(table.count, -1);
      bool determined = true;
      for (Label l = 0; l < table.count && determined; ++l) {
        Label label = -1;
        determined = table.all_of([&](const double* entry) {
          ++label;
          return entry[Index{l} * table.inner] == infinity || std::exchange(images_[l], label) < 0;
        });
        images_[l] = std::max(images_[l], 0);
      }
      if (!determined) continue;
      model_.substitute(v, other, images_);
      return true;
    }
    return false;
  }

  void eliminate_if_cheap(int v, int limit) {
    const std::span factors = model_.get_factors(v);
    double largest = limit;
    double entries = 0;
    for (const int f : factors) {
      largest = std::max<double>(largest, model_.entry_count(f));
      entries += model_.entry_count(f);
    }
    counter_.add_work(30 + 5.0 * static_cast<double>(factors.size()));
    neighbors_.clear();
    double labelings = 1;
    for (const int f : factors) {
      for (const int other : model_.scope(f)) {
        if (other == v || std::ranges::find(neighbors_, other) != neighbors_.end()) continue;
        neighbors_.push_back(other);
        labelings *= model_.label_count(other);
        if (labelings > (neighbors_.size() > 2 ? largest : std::max(largest, 2 * entries))) return;
      }
    }
    if (labelings * model_.label_count(v) > 32 * (entries + limit + model_.label_count(v))) return;
    std::ranges::sort(neighbors_);
    model_.eliminate(v, neighbors_, static_cast<int>(labelings));
  }

  PresolveModel& model_;
  WorkCounter& counter_;
  std::vector<int> visits_;  // by variable
  std::vector<TableSlices> tables_;
  std::vector<Label> images_;
  std::vector<int> neighbors_;
};

}  // namespace

PresolveResult presolve(const CostFunctionNetwork& network, std::vector<double> costs, double constant,
                        const PresolveOptions& options, WorkCounter& counter) {
  PresolveModel model(network, std::move(costs), constant, options.hint, counter);
  Presolver(model, counter).run(options);
  return model.release_result();
}

}  // namespace factorloom::search::bnb
