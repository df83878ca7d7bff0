#pragma once

#include "factorloom/elimination/bucket_split.hpp"
#include "factorloom/run.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/search/cost_function_network.hpp"
#include "pseudo_tree.hpp"

namespace factorloom::search::bnb {

/// Mini-bucket elimination with moment matching (Ihler, Flerova, Dechter and Otten 2012). It rewrites the
/// energy as a bound plus a non-negative reduced cost for each variable, which depends on the variable and
/// its context. Variables have their indices in the pseudo tree.
class MiniBuckets {
 public:
  /// Plans mini-buckets of at most `limit` entries. The network and the tree must outlive this object.
  MiniBuckets(const Run& run, const CostFunctionNetwork& network, const PseudoTree& tree, double limit,
              WorkCounter& counter);
  double work() const { return work_; }
  double estimate_memory_bytes() const { return bytes_; }

  /// Loads `costs` and `constant`, which replace those of the network.
  void load(std::span<const double> costs, double constant, WorkCounter& counter);
  /// Eliminates one more variable, and returns whether any are left.
  bool eliminate_next(WorkCounter& counter);

  // The remaining methods require that all variables are eliminated.
  double bound() const { return bound_; }
  /// Returns whether no bucket of the subtree was split, so that it always has a labeling of zero reduced
  /// cost.
  bool is_exact(int v) const { return buckets_[v].exact; }
  /// Writes the reduced cost of each label of a variable given the labels of its context, and returns the
  /// work done. In an exact subtree the costs are correct up to a constant.
  double compute_reduced_costs(int v, const Label* labels, double* out) const;
  /// Labels the exact subtrees, given all the other variables, and returns a labeling of the network.
  std::vector<Label> complete_labeling(std::vector<Label> labels) const;

 private:
  struct Function {
    std::vector<int> variables;  // ascending
    double size = 1;
    bool from_exact_subtree = false;
    Buffer<double> values;
  };
  struct Cluster : MiniBucketPlan {  // its members are functions
    int message = 0;  // exact subtrees with the same context sum their messages in one function
  };
  struct Bucket {
    std::vector<int> inputs;
    std::vector<Cluster> parts;
    bool exact = true;
  };

  double get_table_size(std::span<const int> variables) const;
  int add_function(std::vector<int> variables);
  int add_message(std::vector<int> variables, bool exact);
  void partition(Bucket& bucket, double limit) const;
  std::vector<Function> compute_matching_shifts(const Bucket& bucket, WorkCounter& counter);
  void contract_part(const Cluster& part, Function* extra, Function& output, WorkCounter& counter);

  const Run& run_;
  const CostFunctionNetwork& network_;
  const PseudoTree& tree_;
  std::vector<Function> functions_;  // the unaries, the factors and then the messages
  std::vector<Bucket> buckets_;
  Function scratch_;
  int eliminated_ = 0;
  double bound_ = 0;
  double work_ = 0;
  double bytes_ = 0;
};

}  // namespace factorloom::search::bnb
