#pragma once

#include "factorloom/runtime/incumbent.hpp"
#include "network_solver.hpp"
#include "portfolio.hpp"

namespace factorloom::search::bnb {

/// Solves a connected network. It raises the bound, and removes the labels that cannot improve on the best
/// labeling. Once the network has shrunk enough, a nested `NetworkSolver` takes over; until then a portfolio
/// searches it.
class ComponentSolver {
 public:
  ComponentSolver(CostFunctionNetwork network, std::vector<Label> hint, const SearchResources& resources,
                  WorkCounter& counter);

  // These methods behave like those of `NetworkSolver`.
  void advance(double work, OptimalityTolerance tolerance, WorkCounter& counter);
  bool is_closed() const { return closed_; }
  double energy() const { return std::min(incumbent_.energy(), nested_ ? nested_->energy() : infinity); }
  double bound() const;
  std::vector<Label> labels() const {
    return energy() < incumbent_.energy() ? nested_->labels() : incumbent_.labels();
  }
  double elimination_work() const;

 private:
  struct SearchState {
    SearchState(CostFunctionNetwork network, std::vector<Label> hint, WorkCounter& counter);
    void ascend(int iterations, WorkCounter& counter);

    std::shared_ptr<const Stage> root;
    Dual dual;
    EliteSolution best;
    DualAscent ascent;
    Index rounds = 0;
    std::unique_ptr<Portfolio> portfolio;
    double portfolio_work = 0;
    double ascent_credit = 0;
    double gap_when_pruned = infinity;
    bool is_ascent_profitable = false;
    bool backtracks = false;
    int trial_table_limit = 0;  // the table limit of the last trial of a tighter relaxation
    double next_trial = 0;      // in work of the portfolio
  };

  void run_ascent(OptimalityTolerance tolerance, WorkCounter& counter);
  void run_portfolio(OptimalityTolerance tolerance, WorkCounter& counter);
  bool try_larger_tables(WorkCounter& counter);
  void shrink(int table_limit, WorkCounter& counter);
  void update_incumbent();

  SearchResources resources_;
  std::unique_ptr<SearchState> state_;  // until the component is closed or has shrunk
  std::unique_ptr<NetworkSolver> nested_;
  Incumbent incumbent_{EnergyScale()};
  double credit_ = 0;
  bool closed_ = false;
};

}  // namespace factorloom::search::bnb
