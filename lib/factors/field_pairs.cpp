#include "factorloom/factors/field_pairs.hpp"

#include "factorloom/error.hpp"
#include "factorloom/factors/field_messages.hpp"
#include "factorloom/model.hpp"

namespace factorloom {

FieldPairs::FieldPairs(const Block& first, const Block& second, Kernel kernel, std::vector<Term> terms)
    : pairs_{first, second}, kernel_(std::move(kernel)), terms_(std::move(terms)) {
  for (const Block* block : {&first, &second}) {
    if (block->shape.rank() == 3 && block->size() > 0 && block->label_count() == 2) continue;
    fail("a stack of fields has the shape (layers, height, width) and 2 labels, not {} and {}",
         block->shape.text(), block->label_count());
  }
  const Shape grid{first.shape[1], first.shape[2]};
  if (second.shape != Shape(second.shape[0]) * grid)
    fail("fields of shapes {} and {} do not share a grid", first.shape.text(), second.shape.text());
  const auto* gaussian_kernel = std::get_if<GaussianKernel>(&kernel_);
  if (gaussian_kernel == nullptr) {
    const double width = std::get<double>(kernel_);
    require(width > 0 && width <= longest_offset,
            "a field's kernel needs a width above 0 and up to {}, not {}", longest_offset, width);
  } else if (gaussian_kernel->joins_two_blocks() || gaussian_kernel->shape(0) != grid) {
    fail("field factor: expected a kernel within a block of shape {}", grid.text());
  }
  for (const Term& term : terms_) {
    require(term.first_layer >= every_layer && term.first_layer < first.shape[0] &&
                term.second_layer >= every_layer && term.second_layer < second.shape[0],
            "stacks of {} and {} fields have no layers {} and {}", first.shape[0], second.shape[0],
            term.first_layer, term.second_layer);
    const Index length = std::max(std::abs(Index{term.dy}), std::abs(Index{term.dx}));
    require(length <= longest_offset,
            "field factor: Term::dy or Term::dx has the magnitude {1}; expected at most {0}", longest_offset,
            length);
    require(length == 0 || gaussian_kernel == nullptr,
            "only a kernel that is given by its width can have offsets");
    require(std::isfinite(term.coupling()), "the table of a field's term must be finite");
  }
}

double FieldPairs::directed_energy(Index first, Index second, Label a, Label b) const {
  const Shape::Point from = pairs_.first.shape.point(first);
  const Shape::Point to = pairs_.second.shape.point(second);
  const auto weight = [&](const Term& term) {
    const Index columns = pairs_.first.shape[2];
    if (const auto* gaussian_kernel = std::get_if<GaussianKernel>(&kernel_))
      return (*gaussian_kernel)(from[1] * columns + from[2], to[1] * columns + to[2]);
    const double width = std::get<double>(kernel_);
    const Index y = from[1] + term.dy - to[1];
    const Index x = from[2] + term.dx - to[2];
    const double widths = std::hypot(y, x) / width;
    return std::max(std::abs(y), std::abs(x)) > reach(width) ? 0 : std::exp(-widths * widths / 2);
  };
  const auto matches = [](int layer, Index actual) { return layer == every_layer || layer == actual; };
  double sum = 0;
  for (const Term& term : terms_) {
    if (matches(term.first_layer, from[0]) && matches(term.second_layer, to[0]))
      sum += term.table[2 * a + b] * weight(term);
  }
  return sum;
}

double FieldPairs::energy(Index factor, Labels labels) const {
  const Index i = factor / pairs_.second.size();
  const Index j = factor % pairs_.second.size();
  return directed_energy(i, j, labels[0], labels[1]) +
         (pairs_.within_one_block() ? directed_energy(j, i, labels[1], labels[0]) : 0);
}

void FieldPairs::validate(const Model& model, const Scopes& scopes) const {
  if (const AllPairs* pairs = scopes.pairs()) {
    require(pairs->first.shape == pairs_.first.shape && pairs->second.shape == pairs_.second.shape &&
                pairs->within_one_block() == pairs_.within_one_block(),
            "field factor: the scopes join other blocks than those given to the constructor");
  } else {
    const ScopeList* selection = scopes.list();
    require(selection != nullptr && std::ssize(selection->numbers) == selection->size() &&
                scopes.factor_index_bound() <= pairs_.first.size() * pairs_.second.size(),
            "field factors need the scopes all_pairs(...)");
  }
  scopes.for_each_representative([&](Index, Scope scope) {
    require(model.label_counts(scope) == std::vector<Label>{2, 2},
            "a field factor joins two binary variables");
  });
}

double FieldPairs::total_energy(const Group& group, Labels labeling) const {
  // The setup of the filters takes as long as several dozen pairs.
  if (as_field_pairs(group) == nullptr || group.scopes.size() <= 32)
    return Potential::total_energy(group, labeling);
  const AllPairs& pairs = *group.scopes.pairs();
  std::vector<Block> blocks{pairs.first};
  if (!pairs.within_one_block()) blocks.push_back(pairs.second);
  const FieldGraph graph(std::move(blocks), std::span(&group, 1));
  return FieldMessages<double>(graph).energy(labeling);
}

const FieldPairs* as_field_pairs(const Group& group) {
  return group.scopes.pairs() != nullptr && group.weights.empty() ? group.potential->as<FieldPairs>()
                                                                  : nullptr;
}

}  // namespace factorloom
