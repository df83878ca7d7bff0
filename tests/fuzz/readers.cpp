// The libFuzzer program; docs/formats.md says how to run it. An input's first byte selects the reader.
#include "readers.hpp"

#include <cstdint>

using namespace factorloom;

std::string get_case_path(std::string_view name) { return fmt::format("{}/{}", FACTORLOOM_CASES, name); }

// NOLINTBEGIN(readability-identifier-naming): libFuzzer fixes these names

// Puts the valid inputs into the corpus, whose directory is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::string directory = (*argv)[*argc - 1];
  if (!directory.ends_with('/')) return 0;
  char reader_index = 0;
  for (const fuzz::Reader& reader : fuzz::make_readers()) {
    for (const std::string& seed : reader.seeds)
      write_file(fmt::format("{}seed-{:d}-{}", directory, reader_index, seed.size()), reader_index + seed);
    ++reader_index;
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

// Token mutations pass the syntax checks far more often than byte mutations.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  Random random(seed);
  if (size < 2 || random.chance(0.4)) return LLVMFuzzerMutate(data, size, capacity);
  char* text = reinterpret_cast<char*>(data) + 1;
  return 1 + fuzz::mutate(std::string(text, size - 1), random).copy(text, capacity - 1);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<fuzz::Reader> readers = fuzz::make_readers();
  if (size == 0 || data[0] >= readers.size()) return -1;
  try {
    readers[data[0]].read({reinterpret_cast<const char*>(data) + 1, size - 1});
  } catch (const Error&) {
    // Most inputs are invalid, and rejecting them is correct.
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
