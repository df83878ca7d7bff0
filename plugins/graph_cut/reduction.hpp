// Reduces a model, with two labels for each variable, to a quadratic function of binary nodes.
#pragma once

#include <string>

#include "factorloom/run.hpp"
#include "quadratic.hpp"

namespace factorloom::cuts {

/// Each variable takes `labels[1]` if its literal holds, and `labels[0]` otherwise. One whose two labels are
/// the same has the literal `never`.
struct BinaryChoice {
  std::vector<Label> labels[2];
  std::vector<Literal> literals;
  Index node_count = 0;
  /// The free variables of a choice from `sample_dense_variables`; otherwise empty.
  std::vector<Variable> sample;

  BinaryChoice(std::vector<Label> first, std::vector<Label> second);
  /// The choice between all labels of a binary model.
  explicit BinaryChoice(const Model& model);
};

/// Returns a choice in which a few variables of each structured all-pairs group are free, or nothing if those
/// groups are small enough to tabulate. If the restriction to that choice is not submodular, neither is the
/// model.
std::optional<BinaryChoice> sample_dense_variables(const Model& model);

/// The maximum number of free variables in a factor that is enumerated.
inline constexpr Index max_enumerated_arity = 10;

/// Throws `Refusal` unless the task is MAP and no variable has more than two labels.
void require_binary_map(const Run& run);

/// Estimates the number of edges for the factors of a binary model. Throws `Refusal` if a factor is too
/// large.
double estimate_edge_count(const Model& model);

/// Returns the table of a group on pairs of binary variables, if all its factors share one and no weight is
/// negative.
std::optional<PairTerms> get_shared_pair_terms(const Group& group);

/// Returns false only if no two factors share two variables.
bool may_have_parallel_edges(const Model& model);

/// Adds the model's unaries and the evidence.
void add_unaries(Quadratic& function, const Model& model, const BinaryChoice& choice,
                 const Evidence& evidence);

enum class Accept : std::uint8_t {
  submodular,  ///< factors of arity 3 or more must be submodular up to flips
  /// Forbidden entries of other tables get a penalty above the sum of all other costs, so the unaries must be
  /// added first.
  anything,
};

/// Adds every factor. Throws `Refusal`, naming the factor, for one that is not accepted, and `Interrupted`
/// after `deadline`.
void add_factors(Quadratic& function, const Run& run, const BinaryChoice& choice, Accept accept,
                 const Deadline& deadline);

/// Describes a non-submodular factor that contributes to the repulsive edge between `nodes`.
std::string describe_conflict(const Run& run, const BinaryChoice& choice, std::array<std::int32_t, 2> nodes);

}  // namespace factorloom::cuts
