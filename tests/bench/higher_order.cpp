// bench_higher_order FACTOR SIZE TASK: one large factor with random unaries, solved exactly by tree_bp.
// bench_higher_order ldpc BITS FRAMES: decodes frames at Eb/N0 = 2 dB with loopy_bp.
#include "../../docs/examples/ldpc_code.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "timing.hpp"

using namespace factorloom;

namespace {

constexpr Index max_word_length = 24;

/// Draws `size` words from the word list. A label is a byte, and words are padded with zeros.
SparsePattern make_dictionary(Index size, Random& random) {
  std::ifstream file("/usr/share/dict/american-english");
  std::vector<Pattern> words;
  for (std::string word; file >> word;) {
    word.resize(max_word_length);
    words.emplace_back();
    for (const unsigned char byte : word) words.back().labels.push_back(byte);
  }
  require(std::ssize(words) >= size, "the word list of wamerican is missing or too short");
  random.shuffle(words);
  words.resize(size);
  return sparse_pattern(words, 10);
}

Model make_single_factor_model(std::string_view kind, Index size) {
  Random random(1);
  Model model;
  const Block block = kind == "dictionary" ? model.add_block(max_word_length, 256) : model.add_block(size, 2);
  std::vector<double> energies(block.size() * block.label_count());
  for (double& energy : energies) energy = random.normal();
  model.set_unaries(block, energies);
  if (kind == "range") model.add(whole(block), count_between(size * 6 / 10, size * 7 / 10));
  if (kind == "parity") model.add(whole(block), parity());
  if (kind == "convexity") model.add(whole(block), convexity());
  if (kind == "dictionary") model.add(whole(block), make_dictionary(size, random));
  if (kind == "table") {
    std::vector<double> costs(size + 1);
    for (double& cost : costs) cost = random.uniform(0, 100);
    model.add(whole(block), cardinality(costs));
  }
  require(!model.groups().empty(), "unknown factor kind '{}'", kind);
  return model;
}

void time_factor(std::string_view kind, Index size, std::string_view task) {
  const Model model = make_single_factor_model(kind, size);
  const Query query{.task = task == "map"         ? Task::map
                            : task == "marginals" ? Task::marginals
                                                  : Task::min_marginals};
  const bench::PeakMemory memory;
  Result result;
  const double seconds =
      bench::measure_min_seconds(size < 100'000 ? 5 : 2, [&] { result = solve(model, "tree_bp", query); });
  fmt::print("{{\"seconds\": {}, \"mb\": {}, \"exact\": {}}}\n", seconds, memory.mb(),
             result.status == Status::exact);
}

void decode_frames(Index bits, Index frames) {
  Random random(2);
  std::vector<Label> word(bits);
  for (Label& bit : word) bit = random.below(2);
  Model model = ldpc::make_decoder(ldpc::draw_checks(bits, random), word);
  const auto solver = builtin_solvers().solver("loopy_bp");
  double seconds = 0;
  Index errors = 0;
  Index iterations = 0;
  for (Index frame = 0; frame < frames; ++frame) {
    model.set_unaries(model.blocks()[0], ldpc::receive(word, 2.0, random));
    const Result result = solver->solve(model, {.task = Task::marginals});
    seconds += result.seconds;
    iterations += result.iterations;
    for (Variable v = 0; v < bits; ++v) errors += (result.marginals[v][1] > 0.5) != word[v];
  }
  fmt::print("{{\"seconds\": {}, \"errors\": {}, \"iterations\": {}}}\n", seconds / frames, errors,
             iterations / frames);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 4, "usage: {0} FACTOR SIZE TASK, or {0} ldpc BITS FRAMES", argv[0]);
  const std::string_view kind = argv[1];
  kind == "ldpc" ? decode_frames(std::stol(argv[2]), std::stol(argv[3]))
                 : time_factor(kind, std::stol(argv[2]), argv[3]);
}
