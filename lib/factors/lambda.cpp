#include "factorloom/factors/lambda.hpp"

#include "factorloom/error.hpp"

namespace factorloom {

Lambda::Lambda(std::function<double(Labels)> energy, std::string name) : name_(std::move(name)) {
  require(energy != nullptr, "lambda factor: energy is null; expected a function");
  energy_ = [function = std::move(energy)](Index, Labels labels) { return function(labels); };
}

Lambda::Lambda(std::function<double(Index, Labels)> energy, std::string name)
    : energy_(std::move(energy)), name_(std::move(name)), varies_(true) {
  require(energy_ != nullptr, "lambda factor: energy is null; expected a function");
}

}  // namespace factorloom
