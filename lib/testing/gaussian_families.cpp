#include "factorloom/factors/distance.hpp"
#include "factorloom/factors/field_pairs.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "family_lists.hpp"

namespace factorloom::testing {
namespace {

Array random_features(Random& random, const Shape& sites) {
  std::vector<double> values(sites.size() * 2);
  for (double& value : values) value = random.between(0, 3);
  return {std::move(values), sites * 2};
}

// Returns a random matrix, or an empty array for Potts.
Array random_compatibility(Random& random, const Block& first, const Block& second) {
  if (random.chance(0.4)) return {};
  const Index rows = first.label_count();
  const Index columns = second.label_count();
  std::vector<double> matrix(rows * columns);
  for (Index a = 0; a < rows; ++a) {
    for (Index b = 0; b < columns; ++b) {
      matrix[a * columns + b] = first == second && b < a ? matrix[b * columns + a] : random.between(-1, 2);
    }
  }
  return {std::move(matrix), {rows, columns}};
}

void add_kernel(Model& model, const Block& first, const Block& second, Random& random, EnergySource& source) {
  KernelSettings settings{.position_widths = {std::exp(random.uniform(-1, 2))},
                          .normalise = random.chance(0.5)};
  if (random.chance(0.5)) {
    settings.features = random_features(random, first.shape);
    settings.feature_widths = {1, 2};
    if (first != second) settings.second_features = random_features(random, second.shape);
  }
  if (first != second) settings.offset = {random.uniform(-1, 1), random.uniform(-1, 1)};
  const GaussianKernel kernel = first == second ? GaussianKernel(first.shape, settings)
                                                : GaussianKernel(first.shape, second.shape, settings);
  const double weight = source.finite();
  model.add(all_pairs(first, second),
            GaussianPairs(kernel, weight, random_compatibility(random, first, second)));
}

Model dense_crf(Random& random) {
  EnergySource source(random);
  Model model;
  const Shape grid{random.between(1, 2), random.between(1, 3)};
  const Block pixels = model.add_block(grid, random.between(1, grid.size() > 4 ? 3 : 5));
  source.set_unaries(model, pixels);
  for (int kernels = random.between(1, 2); kernels > 0; --kernels)
    add_kernel(model, pixels, pixels, random, source);
  if (random.chance(0.3)) model.add(neighbours(pixels), potts(source.finite()));
  return model;
}

Model linked_fields(Random& random) {
  EnergySource source(random);
  Model model;
  if (random.chance(0.3)) model.add_variable(2);
  std::vector<Block> fields;
  for (const Shape& shape : {Shape{2, 2}, Shape{1, 2}, Shape{random.between(1, 2), 1}}) {
    fields.push_back(model.add_block(shape, fields.empty() ? 2 : random.between(1, 3)));
    source.set_unaries(model, fields.back());
  }
  for (int kernels = random.between(1, 4); kernels > 0; --kernels) {
    const Block& first = fields[random.below(3)];
    add_kernel(model, first, fields[random.below(3)], random, source);
  }
  for (int tables = random.between(0, 2); tables > 0; --tables)
    source.add_table(model, random_scope(model, random.between(1, 3), random));
  return model;
}

Model fields_of_parts(Random& random) {
  EnergySource source(random);
  Model model;
  const Shape grid = random.chance(0.5) ? Shape{1, 2} : Shape{2, 1};
  std::vector<Block> parts;
  for (const Index types : {2, 1, random.between(1, 2)}) {
    parts.push_back(model.add_block(Shape(types) * grid, 2));
    source.set_unaries(model, parts.back());
  }
  const GaussianKernel bilateral(
      grid, {.position_widths = {2}, .features = random_features(random, grid), .feature_widths = {2}});
  for (int group_count = random.between(1, 4); group_count > 0; --group_count) {
    const Block& first = parts[random.below(3)];
    const Block& second = parts[random.below(3)];
    const int max_offset = random.chance(0.3) ? 0 : 2;
    std::vector<FieldPairs::Term> terms(random.between(1, 3));
    for (FieldPairs::Term& term : terms) {
      term = {random.below(first.shape[0] + 1) - 1, random.below(second.shape[0] + 1) - 1,
              random.between(-max_offset, max_offset), random.between(-max_offset, max_offset)};
      for (double& energy : term.table) energy = source.finite();
    }
    model.add(all_pairs(first, second),
              FieldPairs(first, second,
                         max_offset == 0 ? FieldPairs::Kernel(bilateral) : random.uniform(0.2, 2), terms));
  }
  if (random.chance(0.2)) source.add_table(model, random_scope(model, 2, random));
  return model;
}

}  // namespace

void add_gaussian_families(std::vector<Family>& families) {
  families.push_back({"dense CRF", dense_crf});
  families.push_back({"fields linked by kernels", linked_fields});
  families.push_back({"fields of parts", fields_of_parts});
}

}  // namespace factorloom::testing
