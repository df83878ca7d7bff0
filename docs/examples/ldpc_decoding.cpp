// Decodes an error-correcting code: one parity factor for each check, and belief propagation.
#include "factorloom/factorloom.hpp"
#include "ldpc_code.hpp"

using namespace factorloom;

int main() {
  constexpr Index bits = 8000;
  constexpr int frames = 3;
  Random random(1);
  std::vector<Label> word(bits);
  for (Label& bit : word) bit = random.below(2);
  Model model = ldpc::make_decoder(ldpc::draw_checks(bits, random), word);

  Index baseline_error_count = 0;
  Index error_count = 0;
  for (int frame = 0; frame < frames; ++frame) {
    const std::vector<double> received = ldpc::receive(word, 2.0, random);
    model.set_unaries(model.blocks()[0], received);
    const Result result = solve(model, "loopy_bp:iterations=20", {.task = Task::marginals});
    for (Variable v = 0; v < bits; ++v) {
      baseline_error_count += (received[2 * v + 1] < 0) != word[v];
      error_count += (result.marginals[v][1] > 0.5) != word[v];
    }
  }
  fmt::print("Of {} bits, {} arrived wrong and {} are wrong after decoding.\n", frames * bits,
             baseline_error_count, error_count);
  return error_count == 0 ? 0 : 1;
}
