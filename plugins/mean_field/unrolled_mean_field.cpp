#include "factorloom/solvers/unrolled_mean_field.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "field_updates.hpp"
#include "marginals.hpp"
#include "resource_plan.hpp"
#include "tape.hpp"

namespace factorloom {

using namespace mean_field;

namespace {

// A kernel arc and the partial sums of the gradient of its compatibility.
template <class T>
struct ArcGradient {
  ArcGradient(const KernelArc& given, Index strips)
      : arc(given),
        transform(given.factor->mixer<T>(*given.pairs, given.from)),
        products(strips, std::vector<double>(get_target_label_count(given) * get_source_label_count(given))) {
  }

  // Adds the products of the receiving block's marginals with the sending block's filtered derivatives.
  void add(const Patch<T>& patch, const T* marginals) {
    const Index sent = get_source_label_count(arc);
    const Index received = get_target_label_count(arc);
    const Index pitch = round_up(sent, row_padding);
    thread_local Buffer<T> scratch;
    T* const sums = scratch.at_least(received * pitch);
    for (Index r = 0; r < patch.rows; ++r) {
      get_label_row_kernels<T>().multiply({.rows = received,
                                           .depth = patch.columns,
                                           .width = sent,
                                           .left = marginals + patch.site(r) * received,
                                           .left_pitch = 1,
                                           .left_step = received,
                                           .right = patch[r],
                                           .right_pitch = sent,
                                           .out = sums,
                                           .out_pitch = pitch,
                                           .add = r > 0});
    }
    for (Index a = 0; a < received; ++a) {
      for (Index b = 0; b < sent; ++b) products[patch.strip][a * sent + b] += sums[a * pitch + b];
    }
  }

  void add_to(MeanFieldGradients::Gaussian& gradient) const {
    const Label columns = arc.pairs->second.label_count();
    const Index sent = get_source_label_count(arc);
    const bool within = arc.pairs->within_one_block();
    gradient.compatibility.resize(products[0].size());
    for (const std::vector<double>& strip : products) {
      for (Index entry = 0; entry < std::ssize(strip); ++entry) {
        const auto row = static_cast<Label>(arc.from == 0 ? entry % sent : entry / sent);
        const auto column = static_cast<Label>(arc.from == 0 ? entry / sent : entry % sent);
        gradient.weight += strip[entry] * arc.factor->compatibility(row, column);
        const double product = within ? (strip[entry] + strip[row * sent + column]) / 2 : strip[entry];
        gradient.compatibility[row * columns + column] += arc.factor->weight() * product;
      }
    }
  }

  const KernelArc& arc;
  CompatibilityTransform<T> transform;
  std::vector<std::vector<double>> products;  // by strip; received labels by sent labels
};

template <class T>
class RegionTape final : public Tape {
 public:
  RegionTape(const Run& run, const MeanFieldOptions& options)
      : model_(run.model()), self_messages_(options.self_messages), structure_(model_, options.schedule) {
    Marginals<T> marginals(run, structure_, options, Mode::stored);
    for (Index done = 0; done <= options.iterations; ++done) {
      if (done > 0) marginals.iterate();
      std::copy_n(marginals.data(), size(), history_.emplace_back(size()).data());
    }
    if (marginals.has_conflict())
      throw Refusal("mean field has no gradient where a factor forbids labelings");
    const T* last = history_.back().data();
    require(!std::isnan(get_label_row_kernels<T>().dot(last, last, size())),
            "a variable has no allowed label, or mean field overflowed");
    if (structure_.graph) sparse_.emplace(model_, structure_, Deadline());
  }

  Index iterations() const override { return std::ssize(history_) - 1; }

  LabelTable marginals(Index iterations) const override {
    LabelTable table(structure_.layout);
    std::ranges::copy(history_[iterations], table.flat().begin());
    return table;
  }

  MeanFieldGradients gradients(const LabelTable& derivatives, bool is_log_domain) const override {
    BackwardPass reverse(*this, derivatives, is_log_domain);
    for (Index iteration = iterations(); iteration > 0; --iteration) {
      for (Index stage = std::ssize(structure_.stages) - 1; stage >= 0; --stage)
        reverse.backpropagate(iteration, stage);
    }
    return reverse.finish();
  }

 private:
  class BackwardPass;

  Index size() const { return structure_.layout.size(); }

  const Model& model_;
  bool self_messages_;
  Structure structure_;
  std::vector<Buffer<T>> history_;
  std::optional<SparseTerms<T>> sparse_;
};

// Backpropagates one stage at a time. Messages are linear and their matrices are symmetric, so gradients
// follow the same arcs as the marginals.
template <class T>
class RegionTape<T>::BackwardPass {
 public:
  BackwardPass(const RegionTape& tape, const LabelTable& derivatives, bool is_log_domain)
      : tape_(tape),
        structure_(tape.structure_),
        layout_(structure_.layout),
        log_gradient_(is_log_domain ? derivatives.flat().data() : nullptr),
        marginals_(tape.size() + row_padding, 0),
        marginal_gradient_(tape.size(), 0),
        field_gradient_(tape.size() + row_padding, 0),
        arc_gradients_(structure_.regions.size()),
        region_stages_(structure_.regions.size()) {
    std::ranges::copy(tape.history_.back(), marginals_.begin());
    if (!is_log_domain) std::ranges::copy(derivatives.flat(), marginal_gradient_.begin());
    result_.unaries = LabelTable(layout_);
    for (Index r = 0; r < std::ssize(arc_gradients_); ++r) {
      const Index strips = Tiling(structure_.regions.blocks[r].shape.extents()).strips();
      for (const KernelArc& arc : structure_.regions.within[r]) arc_gradients_[r].emplace_back(arc, strips);
      for (const KernelArc& arc : structure_.regions.between[r]) arc_gradients_[r].emplace_back(arc, strips);
    }
    for (Index s = 0; s < std::ssize(structure_.stages); ++s) {
      for (const Index r : structure_.stages[s].regions) region_stages_[r] = s;
    }
  }

  void backpropagate(Index iteration, Index stage) {
    const T* earlier = tape_.history_[iteration - 1].data();
    for_each_range(stage, [&](Index begin, Index end, Index labels) {
      backpropagate_softmax(begin, end, labels, iteration == tape_.iterations());
      std::copy(earlier + begin, earlier + end, &marginals_[begin]);
    });
    parallel_tasks(std::ssize(arc_gradients_), [&](Index r) {
      for (ArcGradient<T>& gradient : arc_gradients_[r]) {
        if (region_stages_[gradient.arc.source] != stage) continue;
        add_messages(gradient.arc, gradient.transform, tape_.self_messages_ && gradient.arc.source == r,
                     &field_gradient_[offset(gradient.arc.source)], &marginal_gradient_[offset(r)],
                     [&](const Patch<T>& patch) { gradient.add(patch, &marginals_[offset(r)]); });
      }
    });
    if (!tape_.sparse_) return;
    tape_.sparse_->add_gradient(stage, marginals_.data(), field_gradient_.data(), marginal_gradient_.data());
    for_each_range(stage, [&](Index begin, Index end, Index) {
      std::fill(&field_gradient_[begin], &field_gradient_[end], 0);
    });
  }

  MeanFieldGradients finish() {
    for (Index stage = 0; stage < std::ssize(structure_.stages); ++stage) {
      for_each_range(stage, [&](Index begin, Index end, Index labels) {
        backpropagate_softmax(begin, end, labels, tape_.iterations() == 0);
      });
    }
    result_.groups.resize(tape_.model_.groups().size());
    for (const auto& arcs : arc_gradients_) {
      for (const ArcGradient<T>& gradient : arcs) gradient.add_to(result_.groups[gradient.arc.group]);
    }
    return std::move(result_);
  }

 private:
  Index offset(Index region) const { return layout_.offset(structure_.regions.blocks[region].first); }

  // Calls `visit(begin, end, label count)` on ranges of the layout that cover a stage, on several threads.
  void for_each_range(Index s, const std::function<void(Index, Index, Index)>& visit) const {
    const Stage& stage = structure_.stages[s];
    parallel_tasks(std::ssize(stage.regions), [&](Index i) {
      const Block& block = structure_.regions.blocks[stage.regions[i]];
      const Index labels = block.label_count();
      const Index first = offset(stage.regions[i]);
      parallel_for(block.size(), 4096, [&](Index begin, Index end) {
        visit(first + begin * labels, first + end * labels, labels);
      });
    });
    for (const Variable v : stage.scalar_variables)
      visit(layout_.offset(v), layout_.offset(v + 1), layout_.label_count(v));
  }

  // Converts the gradient with respect to the marginals into that with respect to their energies.
  void backpropagate_softmax(Index begin, Index end, Index labels, bool is_last) {
    double* const unary_gradient = result_.unaries.flat().data();
    for (Index first = begin; first < end; first += labels) {
      T sum = 0;
      for (Index l = first; l < first + labels; ++l) {
        field_gradient_[l] = marginals_[l] * marginal_gradient_[l] +
                             (is_last && log_gradient_ != nullptr ? static_cast<T>(log_gradient_[l]) : 0);
        sum += field_gradient_[l];
      }
      for (Index l = first; l < first + labels; ++l)
        field_gradient_[l] = marginals_[l] * sum - field_gradient_[l];
    }
    for (Index l = begin; l < end; ++l) unary_gradient[l] += field_gradient_[l];
    std::fill(&marginal_gradient_[begin], marginal_gradient_.data() + end, 0);
  }

  const RegionTape& tape_;
  const Structure& structure_;
  const LabelLayout& layout_;
  const double* log_gradient_;  // the loss gradient if it is with respect to logarithms, and otherwise null
  Buffer<T> marginals_;         // the input of the stage that is being backpropagated
  Buffer<T> marginal_gradient_;
  Buffer<T> field_gradient_;
  std::vector<std::vector<ArcGradient<T>>> arc_gradients_;  // by the region that receives
  std::vector<Index> region_stages_;
  MeanFieldGradients result_;
};

}  // namespace

void mean_field::require_tape_memory(double bytes, const Control& control) {
  if (const double limit = control.memory_budget(); bytes > limit) {
    throw Refusal(fmt::format("unrolling mean field needs {}, above the memory limit of {}",
                              format_bytes(bytes), format_bytes(limit)));
  }
}

UnrolledMeanField::UnrolledMeanField(const Model& model, const Options& options, const Control& control)
    : label_count_(model.total_label_count()), threads_(control.threads) {
  require(options.iterations >= 0, "UnrolledMeanField::Options::iterations = {}; expected an integer >= 0",
          options.iterations);
  require(options.schedule != MeanFieldOptions::Schedule::convergent,
          "UnrolledMeanField::Options::schedule = convergent; expected parallel or blocks");
  const MeanFieldOptions updates{options.schedule, options.iterations, 0, options.self_messages,
                                 options.precision};
  const Query query{.task = Task::marginals};
  const Control limits{.memory_limit = control.memory_limit, .threads = control.threads};
  const Run run(model, query, limits);
  const ThreadLimit threads(control.threads);
  if (is_field_model(model)) {
    tape_ = record_fields(run, updates);
    return;
  }
  if (std::ranges::any_of(model.groups(), as_field_pairs))
    throw Refusal("field factors have gradients only in a model of nothing but fields on one grid");
  const ResourcePlan resources(run, updates, options.iterations + 6);
  require_tape_memory(resources.memory(), limits);
  resources.build_filters();
  if (resources.uses_float()) {
    tape_ = std::make_unique<RegionTape<float>>(run, updates);
  } else {
    tape_ = std::make_unique<RegionTape<double>>(run, updates);
  }
}

UnrolledMeanField::~UnrolledMeanField() = default;
UnrolledMeanField::UnrolledMeanField(UnrolledMeanField&&) noexcept = default;

LabelTable UnrolledMeanField::marginals() const { return tape_->marginals(tape_->iterations()); }

LabelTable UnrolledMeanField::marginals(Index iterations) const {
  require(iterations >= 0 && iterations <= tape_->iterations(),
          "iterations = {}; expected an integer in [0, {}]", iterations, tape_->iterations());
  return tape_->marginals(iterations);
}

MeanFieldGradients UnrolledMeanField::gradients(const LabelTable& marginal_gradient) const {
  return backpropagate(marginal_gradient, false);
}

MeanFieldGradients UnrolledMeanField::gradients_from_logs(const LabelTable& log_marginal_gradient) const {
  return backpropagate(log_marginal_gradient, true);
}

MeanFieldGradients UnrolledMeanField::backpropagate(const LabelTable& derivatives, bool is_log_domain) const {
  require(std::ssize(derivatives.flat()) == label_count_,
          "the loss gradient must have {} entries, one for each label, but has {}", label_count_,
          derivatives.flat().size());
  const Extremes range = extremes(derivatives.flat());
  require(!range.has_nan && range.lowest > -infinity && range.highest < infinity,
          "the loss gradient must be finite");
  const ThreadLimit limit(threads_);
  return tape_->gradients(derivatives, is_log_domain);
}

}  // namespace factorloom
