// Matches beads between two views that differ by an unknown rotation. Brightness alone confuses them, so
// neighboring beads must also keep their distance. Some beads are missing from the second view.
#include <algorithm>
#include <complex>
#include <numeric>

#include "factorloom/factorloom.hpp"
#include "factorloom/factors/all_different.hpp"
#include "factorloom/kernels/random.hpp"

using namespace factorloom;

struct Bead {
  std::complex<double> position;
  double brightness = 0;
};

int main() {
  constexpr int bead_count = 40;
  constexpr int matched_count = 36;  // also the label for "missing"
  constexpr double position_noise = 0.02;
  constexpr double brightness_noise = 0.1;
  Random random(1);
  std::vector<Bead> first(bead_count);
  for (Bead& bead : first) bead = {{random.uniform(0, 6), random.uniform(0, 6)}, random.uniform()};
  std::vector<int> source(bead_count);  // of each bead of the second view
  std::iota(source.begin(), source.end(), 0);
  random.shuffle(source);
  std::vector<Bead> second;
  for (int j = 0; j < matched_count; ++j) {
    const Bead& bead = first[source[j]];
    const std::complex<double> noise{position_noise * random.normal(), position_noise * random.normal()};
    second.push_back(
        {bead.position * std::polar(1.0, 2.0) + noise, bead.brightness + brightness_noise * random.normal()});
  }

  std::vector<double> energies;
  for (const Bead& bead : first) {
    for (const Bead& other : second)
      energies.push_back(std::pow((bead.brightness - other.brightness) / brightness_noise, 2) / 2);
    energies.push_back(3);
  }
  Model model;
  const Block partners = model.add_block(bead_count, matched_count + 1);
  model.set_unaries(partners, energies);
  model.add(whole(partners), AllDifferent(matched_count));
  const auto count_correct = [&](const Result& result) {
    int correct_count = 0;
    for (int j = 0; j < matched_count; ++j) correct_count += result.labels[source[j]] == j;
    return correct_count;
  };
  const int by_brightness = count_correct(solve(model, "matching"));

  for (Variable a = 0; a < bead_count; ++a) {
    for (Variable b = 0; b < a; ++b) {
      const double distance = std::abs(first[a].position - first[b].position);
      if (distance > 1.5) continue;
      std::vector<double> table((matched_count + 1) * (matched_count + 1), 1);  // 1 if either is missing
      for (int i = 0; i < matched_count; ++i) {
        for (int j = 0; j < matched_count; ++j) {
          const double distortion = std::abs(second[i].position - second[j].position) - distance;
          table[i * (matched_count + 1) + j] = std::min(std::pow(distortion / (4 * position_noise), 2), 4.0);
        }
      }
      model.add_table({a, b}, table);
    }
  }
  const Result result = solve(model, "dual_decomposition");
  fmt::print(
      "Of {} beads, brightness matches {} correctly, and geometry {}. The result is {}, with a gap of "
      "{:.2g}.\n",
      matched_count, by_brightness, count_correct(result), to_string(result.status), result.gap());
  return count_correct(result) >= matched_count - 2 ? 0 : 1;
}
