#include "elimination.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

// exp(-690) is a normal double.
constexpr double max_energy_spread = 690;
constexpr double work_per_clique = 300;

double sum_clique_work(const CliqueTree& tree, std::span<const EliminationStep> steps) {
  double work = 0;
  for (const auto [kind, clique] : steps)
    work += kind == EliminationStep::release ? 0 : tree.cliques[clique].entries + work_per_clique;
  return work;
}

}  // namespace

Elimination::Elimination(const Run& run, const ReducedModel& model, const CliqueTree& tree,
                         std::span<const EliminationStep> steps, Algebra algebra)
    : run_(run),
      model_(model),
      tree_(tree),
      steps_(steps),
      algebra_(algebra),
      counter_(run, "junction_tree", sum_clique_work(tree, steps)),
      terms_(model, tree.positions, run),
      constant_(constant_energy(run.model()) + terms_.constant),
      messages_(tree.size()),
      scales_(tree.size()) {
  if (algebra != Algebra::sum_product || constant_ == infinity) return;
  for (Index i = 0; i < terms_.values.size(); ++i) {
    if (i % 65536 == 65535) throw_if_interrupted(run);
    double& value = terms_.values[i];
    if (value > max_energy_spread && value < infinity) throw OutOfRange{};
    value = std::exp(-value);
  }
}

void Elimination::collect_inputs(int clique) {
  inputs_.clear();
  outputs_.clear();
  for (const Index t : tree_.cliques[clique].terms) inputs_.push_back(terms_.operand(t));
  for (const int child : tree_.cliques[clique].children)
    inputs_.push_back({tree_.cliques[child].separator(), messages_[child].data()});
}

// Returns the best entry of the first output.
double Elimination::run_contraction(Algebra algebra, int clique) {
  const Contracted outcome =
      contract(algebra, tree_.cliques[clique].variables, tree_.label_counts, inputs_, outputs_, run_);
  counter_.add_work(tree_.cliques[clique].entries + work_per_clique);
  if (outcome.out_of_range) throw OutOfRange{};
  return outcome.best;
}

// Rescales a message so that its best entry is about the semiring's one, and returns the scale. A large
// message that is already near that is left unchanged, which saves a pass over it.
double Elimination::rescale(int clique, double best) {
  const bool likelihoods = algebra_ == Algebra::sum_product;
  const double energy = likelihoods ? -std::log(best) : best;
  if (messages_[clique].size() > 4096 && std::abs(energy) < (likelihoods ? 30 : 1000))
    return likelihoods ? 1 : 0;
  constant_ += energy;
  const double scale = likelihoods ? 1 / best : -best;
  if (energy < infinity) divide(algebra_, messages_[clique].entries(), nullptr, scale);
  return scale;
}

MessageStore::Table Elimination::allocate_message(int clique) {
  return store_.acquire(static_cast<Index>(tree_.message_entries(clique)));
}

void Elimination::send(int clique, Algebra algebra) {
  messages_[clique] = allocate_message(clique);
  collect_inputs(clique);
  outputs_.push_back({tree_.cliques[clique].separator(), messages_[clique].data()});
  scales_[clique] = rescale(clique, run_contraction(algebra, clique));
}

double Elimination::collect(int first_minimized) {
  for (int sent = 0; sent < tree_.size() && constant_ < infinity; steps_ = steps_.subspan(1)) {
    const auto [kind, c] = steps_[0];
    if (kind == EliminationStep::release) store_.release(messages_[c]);
    if (kind == EliminationStep::send) send(c, sent++ < first_minimized ? algebra_ : Algebra::min_sum);
  }
  return static_cast<double>(constant_);
}

void Elimination::conditional(int variable, std::span<const Label> labels,
                              std::vector<double>& energies) const {
  energies.assign(tree_.label_counts[variable], 0);
  const auto add = [&](std::span<const int> variables, const double* values) {
    Index at = 0;
    Index stride = 1;
    for (const int later : variables.subspan(1)) {
      at = at * tree_.label_counts[later] + labels[later];
      stride *= tree_.label_counts[later];
    }
    for (Index l = 0; l < std::ssize(energies); ++l, at += stride) {
      energies[l] += algebra_ == Algebra::sum_product ? -std::log(values[at]) : values[at];
    }
  };
  for (const Index t : tree_.cliques[variable].terms)
    add(terms_.terms[t].variables, &terms_.values[terms_.terms[t].first]);
  for (const int child : tree_.cliques[variable].children)
    add(tree_.cliques[child].separator(), messages_[child].data());
}

void Elimination::normalize(std::span<double> belief) const {
  if (algebra_ == Algebra::log_sum) {
    to_probabilities(belief);
  } else if (algebra_ == Algebra::min_sum) {
    divide(algebra_, belief, nullptr, -std::ranges::min(belief));
  } else {
    divide(algebra_, belief, nullptr, 1 / std::accumulate(belief.begin(), belief.end(), 0.0));
  }
}

void Elimination::distribute(LabelTable& marginals, std::vector<std::vector<double>>& factor_marginals) {
  joint_.resize(factor_marginals.empty() ? 0 : terms_.values.size());
  for (const auto [kind, c] : steps_) {
    if (kind == EliminationStep::release) store_.release(messages_[c]);
    if (kind == EliminationStep::send) send(c, algebra_);
    if (kind == EliminationStep::reply) reply(c, marginals, factor_marginals);
  }
}

// The reply to a child is the clique's belief on their separator, divided by the child's message.
void Elimination::reply(int c, LabelTable& marginals, std::vector<std::vector<double>>& factor_marginals) {
  const CliqueTree::Clique& clique = tree_.cliques[c];
  if (clique.separator().empty()) *messages_[c].data() = scales_[c];
  collect_inputs(c);
  inputs_.push_back({clique.separator(), messages_[c].data()});
  belief_.resize(tree_.label_counts[c]);
  outputs_.push_back({std::span(clique.variables).first(1), belief_.data()});
  replies_.clear();
  for (const int child : clique.children) {
    outputs_.push_back(
        {tree_.cliques[child].separator(), replies_.emplace_back(allocate_message(child)).data()});
  }
  const auto is_requested = [&](Index t) { return !joint_.empty() && model_.terms()[t].group >= 0; };
  for (const Index t : clique.terms) {
    if (is_requested(t)) outputs_.push_back({terms_.terms[t].variables, &joint_[terms_.terms[t].first]});
  }
  run_contraction(algebra_, c);
  store_.release(messages_[c]);

  for (Index i = 0; i < std::ssize(replies_); ++i) {
    const int child = clique.children[i];
    divide(algebra_, replies_[i].entries(), messages_[child].data(), scales_[child]);
    store_.release(messages_[child]);
    messages_[child] = std::move(replies_[i]);
  }
  normalize(belief_);
  // An overflow in the division of a reply appears here as NaN.
  if (std::ranges::any_of(belief_, [](double value) { return std::isnan(value); })) throw OutOfRange{};
  const Variable variable = tree_.originals[c];
  for (Index l = 0; l < std::ssize(belief_); ++l)
    marginals[variable][model_.labels(variable)[l]] = belief_[l];
  for (const Index t : clique.terms) {
    if (!is_requested(t)) continue;
    const ReducedModel::Term& view = model_.terms()[t];
    double* next = &joint_[terms_.terms[t].first];
    normalize(std::span(next, terms_.terms[t].size));
    model_.for_each_entry(terms_.terms[t].axes, view.group_offset + view.base,
                          [&](Index at) { factor_marginals[view.group][at] = *next++; });
  }
}

}  // namespace factorloom
