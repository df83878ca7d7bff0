#include "factorloom/search/elite_solution.hpp"

namespace factorloom::search {

EliteSolution::EliteSolution(const CostFunctionNetwork& network, std::vector<Label> labels)
    : network_(&network), labels_(std::move(labels)), energy_(network.energy(labels_)) {}

bool EliteSolution::recombine(Labels other, WorkCounter& counter) {
  const CostFunctionNetwork& network = *network_;
  std::vector<bool> reached(network.size());
  std::vector<bool> counted(network.factors.size());
  std::vector<int> region;
  bool has_improved = false;
  double work = 2.0 * network.size();
  for (int first = 0; first < network.size(); ++first) {
    if (reached[first] || labels_[first] == other[first]) continue;
    std::pair<int, double> change;  // in the number of forbidden terms, and in the sum of the others
    const auto compare = [&](double current_cost, double other_cost) {
      change.first += (other_cost == infinity) - (current_cost == infinity);
      change.second +=
          (other_cost < infinity ? other_cost : 0) - (current_cost < infinity ? current_cost : 0);
    };
    reached[first] = true;
    region.assign(1, first);
    for (std::size_t next = 0; next < region.size(); ++next) {
      const int v = region[next];
      compare(network.costs[network.label_offsets[v] + labels_[v]],
              network.costs[network.label_offsets[v] + other[v]]);
      for (const CostFunctionNetwork::Incidence incidence : network.incidences(v)) {
        if (counted[incidence.factor]) continue;
        counted[incidence.factor] = true;
        const CostFunctionNetwork::Factor& factor = network.factors[incidence.factor];
        compare(network.costs[network.get_entry_offset(factor, labels_)],
                network.costs[network.get_entry_offset(factor, other)]);
        for (const int neighbor : network.scope(factor)) {
          if (reached[neighbor] || labels_[neighbor] == other[neighbor]) continue;
          reached[neighbor] = true;
          region.push_back(neighbor);
        }
        work += 10.0 * factor.arity;
      }
    }
    if (change > std::pair(0, 0.0)) continue;
    has_improved |= change < std::pair(0, -1e-10);
    for (const int v : region) labels_[v] = other[v];
  }
  energy_ = network.energy(labels_);
  counter.add_work(work + 2.0 * static_cast<double>(network.scopes.size()));
  return has_improved;
}

}  // namespace factorloom::search
