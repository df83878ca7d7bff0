#include "active_set.hpp"

namespace factorloom::dual {
namespace {

double compute_score(const Label* labels, double energy, std::span<double* const> gradient) {
  for (Index p = 0; p < std::ssize(gradient); ++p) energy += gradient[p][labels[p]];
  return energy;
}

}  // namespace

double ActiveSet::rescore(const Objective& objective) {
  const Index arity = std::ssize(objective.gradient);
  double minimum = infinity;
  double maximum = -infinity;
  for (Index a = 0; a < std::ssize(atoms_); ++a) {
    const double score = compute_score(&labels_[a * arity], atoms_[a].energy, objective.gradient);
    atoms_[a].score = score;
    minimum = std::min(minimum, score);
    maximum = std::max(maximum, score);
  }
  return maximum - minimum;
}

bool ActiveSet::balance(const Objective& objective, double tolerance) {
  const Index arity = std::ssize(objective.gradient);
  const Index size = std::ssize(atoms_);
  if (!(rescore(objective) > tolerance)) return false;
  if (arity == 2) {
    balance_pair(objective);
    return true;
  }
  bool moved = false;
  constexpr Index max_work = Index{1} << 24;
  for (Index step = 0; step < std::min(8 * size, 2 + max_work / arity / size); ++step) {
    Index best = 0;
    Index worst = -1;
    for (Index a = 0; a < size; ++a) {
      if (atoms_[a].score < atoms_[best].score) best = a;
      if (atoms_[a].weight > 0 && (worst < 0 || atoms_[a].score > atoms_[worst].score)) worst = a;
    }
    const double gain = atoms_[worst].score - atoms_[best].score;
    if (gain <= tolerance) break;
    Index differing = 0;
    for (Index p = 0; p < arity; ++p) differing += labels_[worst * arity + p] != labels_[best * arity + p];
    move(worst, best, std::min(atoms_[worst].weight, gain / (2 * objective.penalty * differing)), objective);
    moved = true;
  }
  return moved;
}

void ActiveSet::move(Index from, Index to, double amount, const Objective& objective) {
  const Index arity = std::ssize(objective.gradient);
  const Label* old_labels = &labels_[from * arity];
  const Label* new_labels = &labels_[to * arity];
  atoms_[from].weight -= amount;
  atoms_[to].weight += amount;
  const double change = objective.penalty * amount;
  for (Index p = 0; p < arity; ++p) {
    const Label old_label = old_labels[p];
    const Label new_label = new_labels[p];
    if (old_label == new_label) continue;
    objective.marginals[p][old_label] -= amount;
    objective.marginals[p][new_label] += amount;
    objective.gradient[p][old_label] -= change;
    objective.gradient[p][new_label] += change;
    for (Index a = 0; a < std::ssize(atoms_); ++a) {
      const Label label = labels_[a * arity + p];
      atoms_[a].score += change * ((label == new_label) - (label == old_label));
    }
  }
}

bool ActiveSet::add_labeling(Labels labels, double energy, const Objective& objective, double tolerance,
                             Index max_size) {
  const Index arity = std::ssize(labels);
  if (compute_score(labels.data(), energy, objective.gradient) + tolerance >=
      std::ranges::min(atoms_, {}, &Atom::score).score)
    return false;
  drop_unused(arity);
  for (Index a = 0; a < std::ssize(atoms_); ++a) {
    if (std::ranges::equal(labels, Labels(labels_).subspan(a * arity, arity))) return false;
  }
  labels_.insert(labels_.end(), labels.begin(), labels.end());
  atoms_.push_back({0, energy});
  is_peeled_ = false;
  if (const Index last = std::ssize(atoms_) - 1; last >= max_size) {
    const Index lightest =
        std::ranges::min_element(atoms_.begin(), atoms_.end() - 1, {}, &Atom::weight) - atoms_.begin();
    move(lightest, last, atoms_[lightest].weight, objective);
  }
  return true;
}

void ActiveSet::drop_unused(Index arity) {
  Index kept = 0;
  for (Index a = 0; a < std::ssize(atoms_); ++a) {
    if (!(atoms_[a].weight > 0)) continue;
    if (kept < a) {
      atoms_[kept] = atoms_[a];
      for (Index p = 0; p < arity; ++p) labels_[kept * arity + p] = labels_[a * arity + p];
    }
    ++kept;
  }
  atoms_.resize(kept);
  labels_.resize(kept * arity);
}

double ActiveSet::expected_energy() const {
  double total = 0;
  for (const Atom& atom : atoms_) total += atom.weight * atom.energy;
  return total;
}

}  // namespace factorloom::dual
