// Time and memory measurement. Each benchmark program prints one JSON object with `seconds` as its last line.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>

namespace bench {

/// Returns the wall time of the fastest of `repeats` calls.
template <class Function>
double measure_min_seconds(int repeats, Function&& function) {
  double best = 1e300;
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    function();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

/// Measures how far resident memory rises above its level at construction.
class PeakMemory {
 public:
  PeakMemory() : start_(read_status_mb("VmRSS:")) { std::ofstream("/proc/self/clear_refs") << "5"; }
  double mb() const { return read_status_mb("VmHWM:") - start_; }

 private:
  static double read_status_mb(std::string_view key) {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != key) {
    }
    double kb = 0;
    status >> kb;
    return kb / 1024;
  }
  double start_;
};

}  // namespace bench
