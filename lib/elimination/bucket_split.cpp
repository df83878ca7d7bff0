#include "factorloom/elimination/bucket_split.hpp"

#include <algorithm>

namespace factorloom {
namespace {

// Trying only the newest mini-buckets keeps the time linear for a variable with very many factors.
constexpr std::size_t max_candidate_count = 32;

double count_joined_entries(const MiniBucketPlan& part, std::span<const int> scope,
                            std::span<const Label> counts) {
  double entries = part.entries;
  auto known = part.variables.begin();
  for (const int v : scope) {
    while (known != part.variables.end() && *known < v) ++known;
    if (known == part.variables.end() || *known != v) entries *= counts[v];
  }
  return entries;
}

}  // namespace

std::vector<MiniBucketPlan> split_bucket(std::span<const std::span<const int>> scopes,
                                         std::span<const Label> label_counts, double max_entries) {
  std::vector<std::pair<double, int>> largest_first;
  largest_first.reserve(scopes.size());
  for (int t = 0; t < std::ssize(scopes); ++t)
    largest_first.emplace_back(-count_joined_entries({}, scopes[t], label_counts), t);
  std::ranges::sort(largest_first);

  std::vector<MiniBucketPlan> parts;
  std::vector<int> joined;
  for (const auto& [negated_entries, t] : largest_first) {
    MiniBucketPlan* chosen = nullptr;
    double min_growth = infinity;
    for (MiniBucketPlan& part : std::span(parts).last(std::min(parts.size(), max_candidate_count))) {
      const double entries = count_joined_entries(part, scopes[t], label_counts);
      const double growth = entries / part.entries;
      if (growth >= min_growth || entries > std::max(max_entries, part.entries)) continue;
      min_growth = growth;
      chosen = &part;
    }
    if (chosen == nullptr) chosen = &parts.emplace_back();
    chosen->entries = count_joined_entries(*chosen, scopes[t], label_counts);
    joined.clear();
    std::ranges::set_union(chosen->variables, scopes[t], std::back_inserter(joined));
    chosen->variables = joined;
    chosen->members.push_back(t);
  }
  return parts;
}

}  // namespace factorloom
