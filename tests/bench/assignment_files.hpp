// Reads the problems that cases/assignment.py writes. LEMON's program includes this as C++17.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <vector>

namespace bench {

template <class T>
std::vector<T> read_raw(const std::filesystem::path& path) {
  std::vector<T> values(std::filesystem::file_size(path) / sizeof(T));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

/// `count` dense problems one after another, or one sparse problem.
struct AssignmentFiles {
  explicit AssignmentFiles(const std::filesystem::path& directory)
      : costs(read_raw<double>(directory / "costs")),
        starts(read_raw<std::ptrdiff_t>(directory / "starts")),
        targets(read_raw<int>(directory / "targets")) {
    std::ifstream(directory / "shape") >> count >> rows >> columns;
  }

  std::vector<double> costs;
  std::vector<std::ptrdiff_t> starts;
  std::vector<int> targets;
  int count = 0;
  int rows = 0;
  int columns = 0;
};

}  // namespace bench
