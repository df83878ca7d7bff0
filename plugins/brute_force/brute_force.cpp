#include "factorloom/solvers/brute_force.hpp"

#include "factorloom/error.hpp"
#include "factorloom/toolkit/enumeration.hpp"
#include "factorloom/toolkit/factor_marginals.hpp"

namespace factorloom {

void BruteForceOptions::read(OptionReader& reader) {
  reader.read("most_labelings", most_labelings, "reject models with more labelings than this",
              OptionRange::at_least(0));
}

Verdict BruteForce::plan(const Run& run) const {
  const Model& model = run.model();
  const Query& query = run.query();
  const double labelings = count_labelings(model, query.evidence);
  if (labelings > options_.most_labelings) {
    return Verdict::unsupported(fmt::format("there are more than {:.3g} labelings", options_.most_labelings));
  }
  const double labeling_bytes = 80 + 4.0 * model.variable_count();
  const double retained = query.task == Task::marginal_map
                              ? std::min(labelings, table_size(model.label_counts(query.variables)))
                          : query.task == Task::m_best ? std::min(labelings, static_cast<double>(query.count))
                                                       : static_cast<double>(query.count);
  const double passes = query.task == Task::map || query.task == Task::log_z ? 1 : 2;
  return {.fit = Fit::exact,
          .reason = fmt::format("there are only {:.0f} labelings", labelings),
          .memory = retained * labeling_bytes + 8.0 * static_cast<double>(model.total_label_count()) +
                    (query.factor_marginals ? estimate_factor_marginal_bytes(model) : 0),
          .work = passes * labelings *
                  (60 + 5.0 * model.variable_count() + 10 * static_cast<double>(model.factor_count())),
          .engine = enumerate};
}

}  // namespace factorloom
