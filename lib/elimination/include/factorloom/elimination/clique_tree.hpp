#pragma once

#include "factorloom/elimination/ordering.hpp"
#include "factorloom/elimination/reduced_model.hpp"

namespace factorloom {

/// A tree with one clique for each variable that is not fixed. Variables and cliques are indexed in
/// elimination order. Clique c contains variable c and later variables, and its parent is the clique of the
/// first of those.
struct CliqueTree {
  struct Clique {
    std::vector<int> variables;  ///< ascending
    std::vector<int> children;
    std::vector<Index> terms;  ///< of the reduced model
    double entries = 1;

    std::span<const int> separator() const { return std::span(variables).subspan(1); }
  };

  /// `order` lists the model's variables that are not fixed.
  CliqueTree(const ReducedModel& model, std::vector<Variable> order);
  /// Builds the cliques without terms. `order` lists all vertices.
  CliqueTree(const InteractionGraph& graph, std::vector<int> order);

  int size() const { return static_cast<int>(cliques.size()); }
  /// The result is a double because it can exceed 2^63 during planning.
  double message_entries(int clique) const { return cliques[clique].entries / label_counts[clique]; }
  /// Returns the maximum number of message entries that a task stores at one time.
  double peak_entries(Task task) const;

  std::vector<Variable> originals;  ///< the model's index of each variable
  std::vector<int> positions;       ///< the inverse mapping; -1 for fixed variables
  std::vector<Label> label_counts;
  std::vector<Clique> cliques;

 private:
  void connect_cliques();
};

/// Returns the graph of the variables that are not fixed. `variables` receives the model's index of each
/// vertex.
InteractionGraph build_interaction_graph(const ReducedModel& model, const Query& query,
                                         std::vector<Variable>& variables);

}  // namespace factorloom
