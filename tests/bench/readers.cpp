// bench_readers write FILE VARIABLES: writes a random model. bench_readers read FILE: times reading it.
#include "factorloom/io/file.hpp"
#include "factorloom/io/model_file.hpp"
#include "generated_models.hpp"
#include "timing.hpp"

using namespace factorloom;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& path = arguments.at(1);
  const bool writing = arguments[0] == "write";
  const std::string_view kind = get_file_extension(path) == ".wcsp" ? "costs" : "network";
  Model model = writing ? bench::ModelGenerator::make(kind, std::stoi(arguments.at(2))) : Model();
  const double seconds = bench::measure_min_seconds(
      1, [&] { writing ? write_model(path, model) : void(model = read_model(path)); });
  fmt::print("{{\"seconds\": {}, \"variables\": {}}}\n", seconds, model.variable_count());
}
