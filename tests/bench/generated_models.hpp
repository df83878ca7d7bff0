// Random models of many kinds, at any size.
#pragma once

#include "../../docs/examples/ldpc_code.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/factors/deformation.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "factorloom/factors/sparse_pattern.hpp"

namespace bench {

using namespace factorloom;

class ModelGenerator {
 public:
  /// `size` is the approximate variable count. It is the cost count for "matching", the labeling count for
  /// "few", the label count for "parts" and "cycle", and the pattern count for "pattern".
  static Model make(std::string_view kind, Index size) {
    ModelGenerator generator;
    generator.add_grid(kind, static_cast<Index>(std::sqrt(size)));
    generator.add_graph(kind, size);
    generator.add_higher_order_factor(kind, size);
    require(generator.model_.variable_count() > 0, "unknown model kind '{}'", kind);
    return std::move(generator.model_);
  }

 private:
  void add_grid(std::string_view kind, Index side) {
    const Shape square{side, side};
    if (kind == "grid") model_.add(neighbours(add_random_block(square, 16)), linear(0.5, 4));
    if (kind == "convex") model_.add(neighbours(add_random_block(square, 16)), linear(0.5));
    if (kind == "intensities") model_.add(neighbours(add_random_block(square, 256)), quadratic(0.01, 200));
    if (kind == "parts") model_.add(neighbours(add_random_block(6, square)), Deformation(square, 0.1));
    if (kind == "cycle") {
      add_random_block(3, square);
      model_.add(listed(2, {0, 1, 1, 2, 0, 2}), Deformation(square, 0.1));
    }
    if (kind == "binary") model_.add(neighbours(add_random_block(square, 2)), potts(1.2));
    if (kind == "lattice") model_.add(neighbours_and_diagonals(add_random_block(square, 3)), potts(-1));
    if (kind == "matching")
      model_.add(whole(add_random_block(side, side)), AllDifferent(static_cast<Label>(side)));
    if (kind == "table" || kind == "lambda") {
      const std::vector<double> table = draw_uniform<double>(64, 1);
      const Scopes scopes = neighbours(add_random_block(square, 8));
      if (kind == "table") model_.add(scopes, Table({8, 8}, table));
      if (kind == "lambda") model_.add(scopes, Lambda([table](Labels x) { return table[8 * x[0] + x[1]]; }));
    }
    if (kind == "count") {
      const Block pixels = add_random_block(square, 2);
      model_.add(neighbours(pixels), potts(1));
      model_.add(whole(pixels), count_between(pixels.size() / 5, pixels.size() * 9 / 40));
    }
    if (kind == "dense") {
      const Block pixels = add_random_block(square, 16);
      const KernelSettings settings{
          .position_widths = {40},
          .features = Array(draw_uniform<float>(3 * pixels.size(), 60), {side, side, 3}),
          .feature_widths = {10}};
      model_.add(all_pairs(pixels), GaussianPairs(GaussianKernel(pixels.shape, settings), 3));
    }
    if (kind == "clusters") {
      std::vector<double> weights(4 * square.size());
      for (double& weight : weights) weight = random_.normal();
      model_.add(neighbours_and_diagonals(model_.add_block(square, square.size())), potts(), weights);
    }
  }

  void add_graph(std::string_view kind, Index size) {
    if (kind == "chain") {
      const Block line = add_random_block(size, 8);
      model_.add(neighbours(line), Table({8, 8}, draw_uniform<double>(64, 3)));
    }
    if (kind == "strip")
      model_.add(neighbours(add_random_block({17, size / 17}, 2)), Table({2, 2}, {2, 0, 0, 2.5}));
    if (kind == "sparse") add_tables(3 * add_random_block(size, 2).size(), 2, size);
    if (kind == "band") add_tables(2 * add_random_block(size, 3).size(), 3, 9, 0.05);
    if (kind == "triples") add_tables(add_random_block(size, 4).size(), 3, size, 0.2);
    if (kind == "labels") add_tables(4 * add_random_block(size, 100).size(), 2, size);
    if (kind == "clique") add_tables(20 * add_random_block(size, 2).size(), 2, size);
    if (kind == "few") {
      const Index variables = add_random_block(std::lround(std::log10(size)), 10).size();
      add_tables(2 * variables, 2, variables);
    }
    if (kind == "wheel") {  // one hub, connected to each variable of a path
      add_random_block(size, 3);
      for (Variable v = 2; v < size; ++v) {
        model_.add_table({0, v}, draw_uniform<double>(9, 3));
        model_.add_table({v - 1, v}, draw_uniform<double>(9, 3));
      }
    }
    if (kind == "code") {
      const std::vector<Label> word(size);
      model_ = ldpc::make_decoder(ldpc::draw_checks(size, random_), word);
      model_.set_unaries(model_.blocks()[0], ldpc::receive(word, 2.5, random_));
    }
    if (kind == "network" || kind == "costs") add_network(size, kind == "costs");
  }

  void add_higher_order_factor(std::string_view kind, Index size) {
    if (kind == "cardinality")
      model_.add(whole(add_random_block(size, 2)), count_between(size * 6 / 10, size * 7 / 10));
    if (kind == "convexity") model_.add(whole(add_random_block(size, 2)), convexity());
    if (kind == "pattern") {
      constexpr Index arity = 50;
      std::vector<Label> patterns(size * arity);
      for (Label& label : patterns) label = random_.below(4);
      model_.add(whole(add_random_block(arity, 4)),
                 SparsePattern(arity, patterns, draw_uniform<double>(size, 3), 100));
    }
  }

  template <class T>
  std::vector<T> draw_uniform(Index count, double max_value) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(random_.uniform(0, max_value));
    return values;
  }

  Block add_random_block(const Shape& shape, const Shape& labels) {
    const Block added = model_.add_block(shape, labels);
    model_.set_unaries(added, draw_uniform<float>(shape.size() * labels.size(), 4));
    return added;
  }

  // Each scope lies within `span` consecutive variables.
  void add_tables(Index count, int arity, Index span, double forbidden_fraction = 0) {
    for (Index f = 0; f < count; ++f) {
      const Variable first = random_.below(model_.variable_count() - span + 1);
      std::vector<Variable> scope;
      while (std::ssize(scope) < arity) {
        if (const Variable v = first + random_.below(span); std::ranges::count(scope, v) == 0)
          scope.push_back(v);
      }
      const auto entries = static_cast<Index>(table_size(model_.label_counts(scope)));
      std::vector<double> table = draw_uniform<double>(entries, 3);
      for (double& energy : std::span(table).subspan(1))
        energy = random_.chance(forbidden_fraction) ? infinity : energy;
      model_.add_table(scope, table);
    }
  }

  // A Bayesian network with names, four states and two parents for each variable; or integer costs on its
  // scopes.
  void add_network(Index size, bool integer_costs) {
    for (Variable v = 0; v < size; ++v) {
      model_.add_variable(fmt::format("x{}", v), {"none", "low", "mid", "high"});
      const auto scope = v < 2 ? std::vector{v} : std::vector{random_.below(v - 1), v - 1, v};
      std::vector<double> table;
      for (int row = 0; row < (v < 2 ? 1 : 16); ++row) {
        const int first = random_.between(1, 3333);
        const int second = random_.between(1, 3333);
        const int third = random_.between(1, 3333);
        for (const int weight : {first, second, third, 10000 - first - second - third})
          table.push_back(integer_costs ? weight : -std::log(weight / 1e4));
      }
      model_.add_table(scope, table);
    }
  }

  Random random_{1};
  Model model_;
};

}  // namespace bench
