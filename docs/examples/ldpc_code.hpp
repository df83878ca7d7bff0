// A random (3, 6) low-density parity-check code, and a Gaussian channel.
#pragma once

#include <algorithm>

#include "factorloom/factors/cardinality.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/model.hpp"

namespace ldpc {

using namespace factorloom;

constexpr int check_size = 6;

/// The bits of each check, one check after another. Every bit is in three checks, so the rate is 1/2.
inline std::vector<Variable> draw_checks(Index bits, Random& random) {
  std::vector<Variable> sockets(3 * bits);
  for (Index i = 0; i < std::ssize(sockets); ++i) sockets[i] = static_cast<Variable>(i / 3);
  random.shuffle(sockets);
  for (Index i = 0; i < std::ssize(sockets); ++i) {
    const auto check = sockets.begin() + i / check_size * check_size;
    if (std::count(check, check + check_size, sockets[i]) == 1) continue;
    std::swap(sockets[i], sockets[random.below(std::ssize(sockets))]);
    i = -1;  // a check contained a bit twice, so restart the scan
  }
  return sockets;
}

/// Decodes the coset of the code that holds `word`, so that any word can be sent without an encoder: each
/// check requires the parity that the word has there.
inline Model make_decoder(const std::vector<Variable>& checks, Labels word) {
  std::vector<Variable> by_parity[2];
  for (auto check = checks.begin(); check != checks.end(); check += check_size) {
    auto& scopes =
        by_parity[std::count_if(check, check + check_size, [&](Variable v) { return word[v]; }) % 2];
    scopes.insert(scopes.end(), check, check + check_size);
  }
  Model model;
  model.add_block(std::ssize(word), 2);
  for (const bool odd : {false, true}) model.add(listed(check_size, by_parity[odd]), parity(odd));
  return model;
}

/// The energies of 0 and 1 for each bit, sent as +1 or -1 at this Eb/N0.
inline std::vector<double> receive(Labels word, double decibels, Random& random) {
  const double variance = std::pow(10, -decibels / 10);  // 1 / (2 * rate * Eb/N0)
  std::vector<double> energies;
  for (const Label bit : word) {
    const double signal = 1 - 2 * bit + std::sqrt(variance) * random.normal();
    energies.insert(energies.end(), {0, 2 * signal / variance});
  }
  return energies;
}

}  // namespace ldpc
