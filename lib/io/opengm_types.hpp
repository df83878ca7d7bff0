#pragma once

#include <cstdint>
#include <string>

namespace factorloom::opengm {

/// The function types, with their OpenGM type IDs.
enum class Type : std::uint16_t {
  table = 16000,
  sparse,
  absolute,
  truncated_absolute,
  squared,
  truncated_squared,
  potts,
  potts_n,
  constant,
  generalized_potts = 16011,
};

/// Returns the HDF5 path of a function array. `array` is "indices" or "values".
std::string get_array_path(Type type, std::string_view array);

}  // namespace factorloom::opengm
