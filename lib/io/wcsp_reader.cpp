#include "factor_collector.hpp"
#include "factorloom/factors/lambda.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/text.hpp"
#include "scanner.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

class WcspParser {
 public:
  WcspParser(std::string_view text, std::string_view file)
      : scanner_(text, file, {}), factors_(model_, std::ssize(text)) {
    scanner_.read_token("the problem's name");
    variable_count_ = scanner_.read_count("the number of variables");
    scanner_.read_integer("the largest domain size", 0, max_labels_in_file);
    function_count_ = scanner_.read_count("the number of cost functions");
    upper_bound_ = read_integer_cost("the upper bound");
  }

  double upper_bound() const { return static_cast<double>(upper_bound_); }

  Model parse() {
    for (Index v = 0; v < variable_count_; ++v) {  // A negative size marks an interval domain.
      const Index size = scanner_.read_integer("a domain size", -max_labels_in_file, max_labels_in_file);
      scanner_.locate_errors([&] { add_declared_variable(model_, std::abs(size)); });
    }
    last_function_.assign(variable_count_, -1);
    for (Index f = 0; f < function_count_; ++f) parse_function(f);
    if (!scanner_.at_end())
      scanner_.fail("{} follows the last cost function; is a count wrong?",
                    quote_token(scanner_.read_token("")));
    scanner_.locate_errors([&] { factors_.finish(); });
    return std::move(model_);
  }

 private:
  // A long double compares 64-bit costs exactly.
  long double read_integer_cost(std::string_view description) {
    const std::string_view token = scanner_.read_token(description);
    if (const auto integer = parse_integer(token); integer && *integer >= 0) return *integer;
    const double value = parse_number(token).value_or(NAN);
    if (value < 0 || value != std::floor(value))
      scanner_.fail("expected {}, a non-negative integer, not {}", description, quote_token(token));
    return value;
  }

  double read_cost(std::string_view description) {
    const long double value = read_integer_cost(description);
    return value >= upper_bound_ ? infinity : static_cast<double>(value);
  }

  void parse_function(Index function_index) {
    const Index arity =
        scanner_.read_integer("the arity of a cost function", -variable_count_, variable_count_);
    scope_.resize(std::abs(arity));
    for (Variable& v : scope_) {
      v = static_cast<Variable>(scanner_.read_integer("a variable of a scope", 0, variable_count_ - 1));
      if (std::exchange(last_function_[v], function_index) == function_index)
        scanner_.fail("variable {} occurs twice in one scope", v);
    }
    if (scanner_.accept("-1")) return parse_formula();

    SparseTable sparse_table{model_.label_counts(scope_), read_cost("a default cost")};
    if (scanner_.peek().starts_with('-')) {  // As in toulbar2, a shared function keeps its default.
      const Index shared =
          -scanner_.read_integer("the number of a shared function", -max_entries_in_file, -1) - 1;
      if (arity < 0) scanner_.fail("a shared function cannot itself use another");
      return scanner_.locate_errors([&] { factors_.add_factor(shared, scope_); });
    }
    for (Index remaining = scanner_.read_count("the number of tuples"); remaining > 0; --remaining) {
      for (const Label count : sparse_table.counts)
        sparse_table.labels.push_back(
            static_cast<Label>(scanner_.read_integer("a value of a tuple", 0, count - 1)));
      sparse_table.energies.push_back(read_cost("the cost of a tuple"));
    }
    scanner_.locate_errors([&] {
      arity < 0 ? factors_.add_factor(factors_.define_function(std::move(sparse_table)), scope_)
                : factors_.add(scope_, std::move(sparse_table));
    });
  }

  double read_parameter() {
    return static_cast<double>(scanner_.read_integer("a parameter", -(Index{1} << 62), Index{1} << 62));
  }

  void parse_formula() {
    const std::string keyword = lower_case(scanner_.read_token("the keyword of a cost function"));
    if (keyword == "salldiff") return parse_all_different();
    const std::function<double(double, double)> formula = parse_arithmetic(keyword);
    if (scope_.size() != 2)
      scanner_.fail("{} needs two variables, not {}", quote_token(keyword), scope_.size());
    const auto energy = [formula, bound = upper_bound_](Labels labels) {
      const double value = formula(labels[0], labels[1]);
      return value >= bound ? infinity : value;
    };
    model_.add(scope_, Lambda(energy, keyword));
  }

  std::function<double(double, double)> parse_arithmetic(const std::string& keyword) {
    if (keyword == "disj" || keyword == "sdisj") {
      const double x_length = read_parameter();
      const double y_length = read_parameter();
      const auto are_disjoint = [=](double x, double y) { return x >= y + y_length || y >= x + x_length; };
      if (keyword == "disj")
        return [are_disjoint, penalty = read_cost("a penalty")](double x, double y) {
          return are_disjoint(x, y) ? 0 : penalty;
        };
      const double x_unscheduled = read_parameter();
      const double y_unscheduled = read_parameter();
      const double x_cost = read_cost("a cost");
      const double y_cost = read_cost("a cost");
      return [=](double x, double y) {
        if (x > x_unscheduled || y > y_unscheduled ||
            (x < x_unscheduled && y < y_unscheduled && !are_disjoint(x, y)))
          return infinity;
        return (x == x_unscheduled ? x_cost : 0) + (y == y_unscheduled ? y_cost : 0);
      };
    }
    if (keyword != "=" && keyword != "<" && keyword != "<=" && keyword != ">" && keyword != ">=") {
      scanner_.fail(
          "the cost function {} is not supported; only tuples, salldiff, disj, sdisj and comparisons are",
          quote_token(keyword));
    }
    const double offset = read_parameter();
    const double tolerance = read_parameter();
    return [=, relation = keyword[0], strict = keyword.size() == 1 ? 1 : 0](double x, double y) {
      const double difference = x - (y + offset);
      const double violation =
          relation == '=' ? std::abs(difference) : strict + (relation == '<' ? difference : -difference);
      return violation <= tolerance ? std::max(violation, 0.0) : infinity;
    };
  }

  // The cost applies to each pair of equal values ("dec"), or to each variable that must change ("var").
  void parse_all_different() {
    const bool by_variable = scanner_.accept("var");
    if (!by_variable && !scanner_.accept("decbi")) scanner_.expect("dec");
    const double penalty = read_cost("the cost of a violation");
    if (by_variable && penalty < infinity) {
      const auto energy = [penalty](Labels labels) {
        std::vector<Label> sorted(labels.begin(), labels.end());
        std::ranges::sort(sorted);
        return penalty * static_cast<double>(std::ranges::unique(sorted).size());
      };
      model_.add(scope_, Lambda(energy, "salldiff"));
      return;
    }
    scanner_.locate_errors([&] { factors_.count_implied_values(std::pow(scope_.size(), 2)); });
    ScopeList pairs{.arity = 2};
    for (auto second = scope_.begin(); second != scope_.end(); ++second) {
      for (auto first = scope_.begin(); first != second; ++first)
        pairs.variables.insert(pairs.variables.end(), {*first, *second});
    }
    model_.add(std::move(pairs),
               Lambda([penalty](Labels labels) { return labels[0] == labels[1] ? penalty : 0; }, "salldiff"));
  }

  Scanner scanner_;
  Model model_;
  FactorCollector factors_;
  Index variable_count_ = 0;
  Index function_count_ = 0;
  long double upper_bound_ = 0;
  std::vector<Variable> scope_;
  std::vector<Index> last_function_;
};

}  // namespace

Model parse_wcsp(std::string_view text, std::string_view file) { return WcspParser(text, file).parse(); }

double parse_wcsp_upper_bound(std::string_view text, std::string_view file) {
  return WcspParser(text, file).upper_bound();
}

}  // namespace factorloom
