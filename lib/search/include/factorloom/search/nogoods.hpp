#pragma once

#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/search/cost_function_network.hpp"
#include "factorloom/search/domains.hpp"

namespace factorloom::search {

/// The non-zero entries of a network's tables, indexed for unit propagation. Each nogood is a set of flat
/// label indices, with a cost that applies if all of them are assigned.
class Nogoods {
 public:
  struct Occurrence {
    int others[2];  ///< Two of its other labels. A pair is padded with the sentinel label.
    int nogood;
  };

  /// The network must outlive this object.
  Nogoods(const CostFunctionNetwork& network, WorkCounter& counter);

  const CostFunctionNetwork& network() const { return network_; }
  int get_variable(int label) const { return variables_[label]; }
  std::span<const int> get_labels(int nogood) const { return labels_[nogood]; }
  std::span<const Occurrence> occurrences(int label) const { return occurrences_[label]; }
  /// Returns domains in which every label is open, followed by the sentinel label, which is always assigned.
  Domains make_domains() const;
  /// Returns the first open label of a variable. One must exist.
  int find_open_label(int v, const Domains& domains) const {
    return domains.find_open_label(network_.label_offsets[v]);
  }

  /// For a label that has just been assigned, calls `visit(nogood, last)` for each of its nogoods in which
  /// only the label `last` is open and all others are assigned. Stops and returns false if `visit` returns
  /// false.
  template <class Visit>
  bool for_each_unit(int label, const Domains& domains, const Visit& visit) {
    const Domains::State* states = domains.states.data();
    // A branch-free filter pass avoids most mispredictions.
    const Occurrence** end = filtered_.data();
    const std::span all = occurrences(label);
    for (const Occurrence& next : all) {
      *end = &next;
      end += states[next.others[0]] + states[next.others[1]] <= Domains::open ? 1 : 0;
    }
    work += 10 + 0.7 * static_cast<double>(all.size()) + 4 * static_cast<double>(end - filtered_.data());
    for (const Occurrence* unit : std::span(filtered_.data(), end)) {
      int sum = states[unit->others[0]] + states[unit->others[1]];
      int last = unit->others[states[unit->others[0]] == Domains::open ? 0 : 1];
      if (has_high_arity_ && get_labels(unit->nogood).size() > 3) {
        sum = 0;
        for (const int other : get_labels(unit->nogood)) {
          sum += states[other];
          last = states[other] == Domains::open ? other : last;
        }
      }
      if (sum == Domains::open && !visit(unit->nogood, last)) return false;
    }
    return true;
  }

  std::vector<double> costs;  ///< The cost of each nogood.
  double work = 0;            ///< Work that the caller has not yet added to a `WorkCounter`.

 private:
  const CostFunctionNetwork& network_;
  std::vector<int> variables_;
  CsrGraph<int> labels_;              // by nogood
  CsrGraph<Occurrence> occurrences_;  // by label
  std::vector<const Occurrence*> filtered_;
  bool has_high_arity_ = false;
};

}  // namespace factorloom::search
