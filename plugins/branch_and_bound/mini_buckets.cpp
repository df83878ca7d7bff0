#include "mini_buckets.hpp"

#include <algorithm>

#include "factorloom/elimination/contraction.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::search::bnb {
namespace {

constexpr double work_per_contraction = 1500;
constexpr double work_per_clique_entry = 1;
constexpr double work_per_new_byte = 0.25;

}  // namespace

MiniBuckets::MiniBuckets(const Run& run, const CostFunctionNetwork& network, const PseudoTree& tree,
                         double limit, WorkCounter& counter)
    : run_(run), network_(network), tree_(tree), buckets_(tree.size()) {
  for (int v = 0; v < network.size(); ++v) add_function({tree.positions[v]});
  for (const CostFunctionNetwork::Factor& factor : network.factors) {
    std::vector<int> variables;
    for (const int v : network.scope(factor)) variables.push_back(tree.positions[v]);
    std::ranges::sort(variables);
    add_function(std::move(variables));
  }
  double scratch = 0;
  for (int v = 0; v < tree.size(); ++v) {
    Bucket& bucket = buckets_[v];
    partition(bucket, limit);
    const bool split = bucket.parts.size() > 1;
    bucket.exact &= !split;
    double entries = 0;
    for (Cluster& part : bucket.parts) {
      part.message = add_message({part.variables.begin() + 1, part.variables.end()}, bucket.exact);
      entries += part.entries;
      work_ += (split ? 2 : 1) * (work_per_contraction + work_per_clique_entry * part.entries);
    }
    scratch = std::max(scratch, 8 * entries / (split ? 1 : tree.label_counts[v]));
    if (!tree.contexts[v].empty()) buckets_[tree.contexts[v][0]].exact &= bucket.exact;
    counter.add_work(static_cast<double>(bucket.inputs.size() * (100 + 30 * bucket.parts.size())));
  }
  bytes_ += scratch;
  work_ += work_per_new_byte * bytes_;
}

double MiniBuckets::get_table_size(std::span<const int> variables) const {
  double size = 1;
  for (const int v : variables) size *= tree_.label_counts[v];
  return size;
}

int MiniBuckets::add_function(std::vector<int> variables) {
  const auto index = static_cast<int>(functions_.size());
  if (!variables.empty()) buckets_[variables[0]].inputs.push_back(index);
  const double size = get_table_size(variables);
  bytes_ += 300 + 8 * size;
  functions_.push_back({std::move(variables), size});
  return index;
}

int MiniBuckets::add_message(std::vector<int> variables, bool exact) {
  for (const int f :
       exact && !variables.empty() ? std::span(buckets_[variables[0]].inputs) : std::span<int>()) {
    if (functions_[f].from_exact_subtree && functions_[f].variables == variables) return f;
  }
  const int index = add_function(std::move(variables));
  functions_[index].from_exact_subtree = exact;
  return index;
}

void MiniBuckets::partition(Bucket& bucket, double limit) const {
  std::vector<std::span<const int>> scopes;
  scopes.reserve(bucket.inputs.size());
  for (const int f : bucket.inputs) scopes.emplace_back(functions_[f].variables);
  for (MiniBucketPlan& part : split_bucket(scopes, tree_.label_counts, limit)) {
    for (int& member : part.members) member = bucket.inputs[member];
    bucket.parts.push_back({std::move(part)});
  }
}

void MiniBuckets::load(std::span<const double> costs, double constant, WorkCounter& counter) {
  bound_ = constant;
  std::vector<int> offsets;
  for (int f = 0; f < network_.size() + std::ssize(network_.factors); ++f) {
    const CostFunctionNetwork::Factor* factor =
        f < network_.size() ? nullptr : &network_.factors[f - network_.size()];
    const std::span scope = factor != nullptr ? network_.scope(*factor) : std::span<const int>();
    offsets.assign(1, factor != nullptr ? factor->first : network_.label_offsets[f]);
    for (const int v : functions_[f].variables) {
      int stride = 1;
      for (const int other : scope) stride *= other > tree_.originals[v] ? network_.label_counts[other] : 1;
      append_axis(offsets, tree_.label_counts[v], stride);
    }
    functions_[f].values = Buffer<double>(std::ssize(offsets));
    std::ranges::transform(offsets, functions_[f].values.begin(), [&](int offset) { return costs[offset]; });
    counter.add_work(150 + 2 * functions_[f].size);
  }
}

void MiniBuckets::contract_part(const Cluster& part, Function* extra, Function& output,
                                WorkCounter& counter) {
  std::vector<Operand> inputs;
  for (const int f : part.members) inputs.push_back({functions_[f].variables, functions_[f].values.data()});
  if (extra != nullptr) inputs.push_back({extra->variables, extra->values.data()});
  if (output.values.size() != static_cast<Index>(output.size))
    output.values = Buffer<double>(static_cast<Index>(output.size));
  const Operand outputs[] = {{output.variables, output.values.data()}};
  contract(Algebra::min_sum, part.variables, tree_.label_counts, inputs, outputs, run_);
  counter.add_work(work_per_contraction + work_per_clique_entry * part.entries);
}

// Returns the table to add to each mini-bucket so that all have the same min-marginal on their shared
// variables.
std::vector<MiniBuckets::Function> MiniBuckets::compute_matching_shifts(const Bucket& bucket,
                                                                        WorkCounter& counter) {
  std::vector<int> shared = bucket.parts[0].variables;
  for (const Cluster& part : bucket.parts)
    std::erase_if(shared, [&](int v) { return !std::ranges::binary_search(part.variables, v); });
  std::vector<Function> shifts;
  for (const Cluster& part : bucket.parts)
    contract_part(part, nullptr, shifts.emplace_back(Function{shared, get_table_size(shared)}), counter);
  for (Index e = 0; e < shifts[0].values.size(); ++e) {
    double mean = 0;
    for (const Function& shift : shifts) mean += shift.values[e];
    mean /= static_cast<double>(shifts.size());
    for (Function& shift : shifts) shift.values[e] = mean < infinity ? mean - shift.values[e] : infinity;
  }
  return shifts;
}

bool MiniBuckets::eliminate_next(WorkCounter& counter) {
  const Bucket& bucket = buckets_[eliminated_];
  std::vector<Function> shifts;
  if (bucket.parts.size() > 1) shifts = compute_matching_shifts(bucket, counter);
  for (std::size_t p = 0; p < bucket.parts.size(); ++p) {
    Function& message = functions_[bucket.parts[p].message];
    if (message.values.size() > 0) {
      scratch_.variables = message.variables;
      scratch_.size = message.size;
      contract_part(bucket.parts[p], &message, scratch_, counter);
      std::swap(message.values, scratch_.values);
      continue;
    }
    counter.add_work(work_per_new_byte * 8 * message.size);
    contract_part(bucket.parts[p], shifts.empty() ? nullptr : &shifts[p], message, counter);
    if (message.variables.empty()) bound_ += message.values[0];
  }
  return ++eliminated_ < tree_.size();
}

double MiniBuckets::compute_reduced_costs(int v, const Label* labels, double* out) const {
  const Bucket& bucket = buckets_[v];
  const Label count = tree_.label_counts[v];
  std::size_t steps = 0;
  // Returns the entry index and the size of a table over the variables.
  const auto locate = [&](std::span<const int> variables) {
    std::pair<Index, Index> location{0, 1};
    for (auto u = variables.rbegin(); u != variables.rend(); ++u) {
      location.first += labels[*u] * location.second;
      location.second *= tree_.label_counts[*u];
    }
    steps += 4 + variables.size() + count;
    return location;
  };
  std::fill_n(out, count, 0);
  for (const int f : bucket.inputs) {
    const auto [at, stride] = locate(std::span(functions_[f].variables).subspan(1));
    for (Label l = 0; l < count; ++l) out[l] += functions_[f].values[at + l * stride];
  }
  if (bucket.exact) return 0;
  double message_sum = 0;
  for (const Cluster& part : bucket.parts)
    message_sum += functions_[part.message].values[locate(functions_[part.message].variables).first];
  for (Label l = 0; l < count; ++l)
    out[l] = out[l] < infinity ? std::max(0.0, out[l] - message_sum) : infinity;
  return 20 + static_cast<double>(steps);
}

std::vector<Label> MiniBuckets::complete_labeling(std::vector<Label> labels) const {
  std::vector<Label> original(labels.size());
  std::vector<double> reduced_cost;
  for (int v = tree_.size() - 1; v >= 0; --v) {
    if (is_exact(v)) {
      reduced_cost.resize(tree_.label_counts[v]);
      compute_reduced_costs(v, labels.data(), reduced_cost.data());
      labels[v] = best_label(reduced_cost);
    }
    original[tree_.originals[v]] = labels[v];
  }
  return original;
}

}  // namespace factorloom::search::bnb
