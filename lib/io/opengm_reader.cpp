#include <numeric>

#include "factor_collector.hpp"
#include "factorloom/error.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/factors/lambda.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/io/opengm.hpp"
#include "hdf5_arrays.hpp"
#include "opengm_types.hpp"
#include "table_writing.hpp"

namespace factorloom {
namespace opengm {
namespace {

constexpr Index max_index = Index{1} << 53;

// Reads one array sequentially, with bounds checks.
class Cursor {
 public:
  Cursor(const Hdf5Arrays& arrays, std::string path) : path_(std::move(path)) {
    if (const auto found = arrays.find(path_); found != arrays.end()) rest_ = found->second;
  }

  Index remaining_size() const { return std::ssize(rest_); }
  std::span<const double> read_values(double count) {
    require(count <= static_cast<double>(remaining_size()), "the array '{}' is missing or too short", path_);
    const auto size = static_cast<std::size_t>(count);
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  Index read_integer(std::string_view description, Index min, Index max) {
    const double value = read_values(1)[0];
    require(value >= min && value <= max && value == std::floor(value),
            "in '{}', {} must be an integer from {} to {}, not {}", path_, description, min, max, value);
    return static_cast<Index>(value);
  }
  void require_end() const { require(rest_.empty(), "the array '{}' is longer than the header says", path_); }

 private:
  std::string path_;
  std::span<const double> rest_;
};

struct Function {
  std::span<const double> shape;
  std::span<const double> values;
  std::span<const double> positions;  // The table offsets of a sparse function's values after the first.
  Index use_count = 0;
  Index shared_index = -1;  // The index in the `FactorCollector`.
};

// Returns a bit for each pair of equal labels. A generalized Potts function has a value for each possible
// mask, in ascending order.
int get_equality_mask(Labels labels) {
  int bits = 0;
  for (std::size_t i = 1, bit = 0; i < labels.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) bits |= static_cast<int>(labels[i] == labels[j]) << bit++;
  }
  return bits;
}
constexpr int partitions[] = {0, 1, 2, 4, 7, 8, 12, 16, 18, 25, 32, 33, 42, 52, 63};
constexpr int partition_counts[] = {1, 1, 2, 5, 15};  // by arity

Function read_function(Type type, Cursor& indices, Cursor& values) {
  const bool is_pair = type >= Type::absolute && type <= Type::potts;
  const Index arity = is_pair ? 2
                              : indices.read_integer("an arity", 0,
                                                     type == Type::generalized_potts ? 4
                                                     : type == Type::sparse          ? 64
                                                                                     : max_index);
  Function function{.shape = indices.read_values(static_cast<double>(arity))};
  double count = type == Type::absolute || type == Type::squared || type == Type::constant ? 1 : 2;
  if (type == Type::table) {
    count = std::accumulate(function.shape.begin(), function.shape.end(), 1.0, std::multiplies());
    require(count >= 1, "a table has no entries");
  } else if (type == Type::sparse) {
    function.positions =
        indices.read_values(static_cast<double>(indices.read_integer("a number of entries", 0, max_index)));
    count = static_cast<double>(function.positions.size() + 1);
  } else if (type == Type::generalized_potts) {
    count = partition_counts[arity];
  }
  function.values = values.read_values(count);
  return function;
}

Index count_bytes(const Hdf5Arrays& arrays) {
  Index bytes = 0;
  for (const auto& [path, values] : arrays) bytes += 8 * std::ssize(values);
  return bytes;
}

class ArrayReader {
 public:
  explicit ArrayReader(const Hdf5Arrays& arrays) : arrays_(arrays), factors_(model_, count_bytes(arrays)) {}

  Model read() {
    require(arrays_.contains("header"), "this is not an OpenGM model: it has no header");
    Cursor header(arrays_, "header");
    header.read_integer("the major version", 2, 2);
    header.read_integer("the minor version", 0, 0);
    const Index variables = header.read_integer("the number of variables", 0, max_labels_in_file);
    factor_count_ = header.read_integer("the number of factors", 0, max_index);
    for (Index remaining = header.read_integer("the number of function types", 0, 256); remaining > 0;
         --remaining) {
      const Index id = header.read_integer("a function type", 0, max_index);
      read_functions(id, header.read_integer("a number of functions", 0, max_index));
    }
    Cursor states(arrays_, "numbers-of-states");
    for (Index v = 0; v < variables; ++v) {
      const Index count = states.read_integer("a number of states", 1, max_labels_in_file);
      // A multicut has as many labels as variables, and needs no memory for them.
      count == variables ? void(model_.add_variable(count)) : add_declared_variable(model_, count);
    }
    states.require_end();
    counts_ = model_.label_counts();

    for_each_factor([](Type, Function& function) { ++function.use_count; });
    for_each_factor([&](Type type, Function& function) { add_factor(type, function); });
    factors_.finish();
    for (auto& [form, pairs] : distances_) add_distances(form.first, form.second, std::move(pairs));
    if (constant_ != 0) model_.add_constant(constant_);
    return std::move(model_);
  }

 private:
  struct WeightedPairs {
    std::vector<Variable> variables;
    std::vector<double> weights;
  };

  void read_functions(Index id, Index count) {
    const bool is_known =
        (id >= Index(Type::table) && id <= Index(Type::constant)) || id == Index(Type::generalized_potts);
    require(is_known || count == 0, "OpenGM's function type {} is not supported", id);
    const Type type = is_known ? static_cast<Type>(id) : Type::table;
    for (const auto& [earlier, functions] : types_)
      require(count == 0 || earlier != type || functions.empty(), "the function type {} is listed twice", id);
    std::vector<Function>& functions = types_.emplace_back(type, std::vector<Function>()).second;
    if (count == 0) return;
    Cursor indices(arrays_, get_array_path(type, "indices"));
    Cursor values(arrays_, get_array_path(type, "values"));
    functions.reserve(std::min(count, values.remaining_size()));
    for (Index i = 0; i < count; ++i) functions.push_back(read_function(type, indices, values));
    indices.require_end();
    values.require_end();
  }

  // Calls `visit(type, function)` with the factor's variables in `scope_`.
  template <class Visit>
  void for_each_factor(const Visit& visit) {
    Cursor factors(arrays_, "factors");
    for (Index factor = 0; factor < factor_count_; ++factor) {
      const Index index = factors.read_integer("a function", 0, max_index);
      auto& [type, functions] = types_[factors.read_integer("a function type", 0, std::ssize(types_) - 1)];
      require(index < std::ssize(functions), "factor {} has the function {}, which does not exist", factor,
              index);
      Function& function = functions[index];
      scope_.resize(factors.read_integer("an arity", std::ssize(function.shape), std::ssize(function.shape)));
      for (std::size_t p = 0; p < scope_.size(); ++p) {
        scope_[p] = static_cast<Variable>(factors.read_integer("a variable", 0, model_.variable_count() - 1));
        require(counts_[scope_[p]] == function.shape[p],
                "factor {} expects {} states of variable {}, which has {}", factor, function.shape[p],
                scope_[p], counts_[scope_[p]]);
      }
      visit(type, function);
    }
    factors.require_end();
  }

  void add_distance(Norm norm, double truncation, double weight) {
    require(truncation >= 0, "truncation = {}; expected a non-negative number", truncation);
    WeightedPairs& pairs = distances_[{norm, truncation}];
    pairs.variables.append_range(scope_);
    pairs.weights.push_back(weight);
  }

  void add_distances(Norm norm, double truncation, WeightedPairs pairs) {
    const double first = pairs.weights[0];
    const bool is_uniform = std::ranges::count(pairs.weights, first) == std::ssize(pairs.weights);
    model_.add(listed(2, std::move(pairs.variables)), Distance({norm, is_uniform ? first : 1, truncation}),
               is_uniform ? Array() : Array(std::move(pairs.weights)));
  }

  void add_factor(Type type, Function& function) {
    const std::span<const double> values = function.values;
    const Norm norm = type <= Type::truncated_absolute ? Norm::linear : Norm::quadratic;
    if (type == Type::absolute || type == Type::squared) return add_distance(norm, infinity, values[0]);
    if (type == Type::truncated_absolute || type == Type::truncated_squared)
      return add_distance(norm, values[0], values[1]);
    const bool is_potts = type == Type::potts || type == Type::potts_n;
    if (type == Type::constant || (is_potts && scope_.size() < 2)) {
      constant_ += values[0];
    } else if (is_potts && scope_.size() == 2 && splits_exactly(values[0], values[1])) {
      constant_ += values[0];
      add_distance(Norm::linear, 1, values[1] - values[0]);
    } else if (type == Type::table && function.use_count == 1) {
      scope_.size() < 2 ? model_.add_table(scope_, values) : model_.add_table(scope_, to_c_order(values));
    } else {
      if (function.shared_index < 0) function.shared_index = define_function(type, function);
      factors_.add_factor(function.shared_index, scope_);
    }
  }

  // Returns whether a constant plus a Potts weight represents both values without significant cancellation.
  static bool splits_exactly(double equal, double unequal) {
    return std::isfinite(unequal) && std::abs(equal) <= 1e4 * std::max(1.0, std::abs(unequal));
  }

  std::vector<double> to_c_order(std::span<const double> values) const {
    std::vector<Label> counts = model_.label_counts(scope_);
    std::ranges::reverse(counts);
    std::vector<int> order(counts.size());
    std::iota(order.rbegin(), order.rend(), 0);
    return transpose_table(values, counts, order);
  }

  Index define_function(Type type, const Function& function) {
    const std::span<const double> values = function.values;
    SparseTable sparse_table{model_.label_counts(scope_)};
    if (type == Type::table) return factors_.define_function(sparse_table.counts, to_c_order(values));
    if (type == Type::generalized_potts) {
      require_energies(Array::borrow(values), "the values of a generalized Potts function");
      const auto energy = [costs = std::vector(values.begin(), values.end())](Labels labels) {
        return costs[std::ranges::find(partitions, get_equality_mask(labels)) - partitions];
      };
      return factors_.define_function(sparse_table.counts,
                                      std::make_shared<Lambda>(energy, "generalized Potts"));
    }
    if (type == Type::sparse) {
      sparse_table.default_energy = values[0];
      const double size = std::min<double>(table_size(sparse_table.counts), max_index);
      for (std::size_t i = 0; i < function.positions.size(); ++i) {
        const double position = function.positions[i];
        require(position >= 0 && position < size, "a sparse function has no entry {}", position);
        sparse_table.append_first_fastest(static_cast<Index>(position), values[i + 1]);
      }
    } else {  // Potts: list the labelings whose labels are all equal.
      sparse_table.default_energy = values[1];
      const Label common = std::ranges::min(sparse_table.counts);
      factors_.count_implied_values(4.0 * common * static_cast<double>(scope_.size()));
      for (Label label = 0; label < common; ++label)
        sparse_table.labels.insert(sparse_table.labels.end(), scope_.size(), label);
      sparse_table.energies.assign(common, values[0]);
    }
    return factors_.define_function(std::move(sparse_table));
  }

  const Hdf5Arrays& arrays_;
  Model model_;
  FactorCollector factors_;
  Index factor_count_ = 0;
  std::vector<Label> counts_;
  std::vector<std::pair<Type, std::vector<Function>>> types_;
  std::vector<Variable> scope_;
  std::map<std::pair<Norm, double>, WeightedPairs> distances_;  // by norm and truncation
  double constant_ = 0;
};

}  // namespace

std::string get_array_path(Type type, std::string_view array) {
  return fmt::format("function-id-{}/{}", static_cast<int>(type), array);
}

}  // namespace opengm

Model from_opengm_arrays(const Hdf5Arrays& arrays) { return opengm::ArrayReader(arrays).read(); }

Model parse_opengm(std::string_view bytes, std::string_view file) {
  try {
    return from_opengm_arrays(parse_hdf5(bytes));
  } catch (const Error& error) {
    fail("{}: {}", file, error.what());
  }
}

}  // namespace factorloom
