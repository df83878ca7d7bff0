// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "factorloom/array.hpp"

namespace factorloom {

/// Reads an array of booleans, integers or floating-point numbers in either memory order and byte order. The
/// file may be gzipped. The result is contiguous, and holds doubles only if the file does or if it has
/// integers that no float equals. Throws `Error`, naming the file, on anything else.
Array read_npy(const std::string& path);

/// Returns whether `bytes` starts with the .npy magic number.
bool is_npy(std::string_view bytes);
/// Like `read_npy`, but parses the contents of the file `name`. If no conversion is needed, the array keeps
/// `bytes` as its storage.
Array parse_npy(std::string bytes, std::string_view name);

/// Writes `values`, which are in C order, atomically.
void write_npy(const std::string& path, std::span<const std::int32_t> values, const Shape& shape);
void write_npy(const std::string& path, std::span<const float> values, const Shape& shape);
void write_npy(const std::string& path, std::span<const double> values, const Shape& shape);

}  // namespace factorloom
