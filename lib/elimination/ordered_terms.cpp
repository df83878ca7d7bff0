#include "factorloom/elimination/ordered_terms.hpp"

#include <algorithm>

#include "factorloom/toolkit/interruptible_scope.hpp"

namespace factorloom {

OrderedTerms::OrderedTerms(const ReducedModel& model, std::span<const int> positions,
                           const Deadline& deadline)
    : terms(model.terms().size()) {
  const InterruptibleScope interruptible(deadline);
  Index total = 0;
  for (Index t = 0; t < std::ssize(terms); ++t) {
    if (t % 4096 == 0) check_planning_deadline();
    Term& term = terms[t];
    term.axes = model.terms()[t].axes;
    std::ranges::sort(term.axes, {},
                      [&](const ReducedModel::Axis& axis) { return positions[axis.variable]; });
    term.variables.reserve(term.axes.size());
    for (const ReducedModel::Axis& axis : term.axes) {
      term.variables.push_back(positions[axis.variable]);
      term.size *= std::ssize(model.labels(axis.variable));
    }
    term.first = std::exchange(total, total + term.size);
  }
  values = Buffer<double>(total);
  for (Index t = 0; t < std::ssize(terms) && constant < infinity; ++t) {
    const ReducedModel::Term& view = model.terms()[t];
    const std::span table = std::span<double>(values).subspan(terms[t].first, terms[t].size);
    double minimum = infinity;
    Index offset = terms[t].first;
    model.for_each_entry(terms[t].axes, view.base, [&](Index at) {
      minimum = std::min(minimum, values[offset] = view.table[at]);
      if (++offset % 65536 == 0) check_planning_deadline();
    });
    constant += minimum;
    for (double& value : table) value -= minimum;
  }
}

}  // namespace factorloom
