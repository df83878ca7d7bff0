// Fuzz targets for readers.hpp: the weights container, and each pose model's interpretation of its entries.
#pragma once

#include "factorloom/models/pose_fields.hpp"
#include "factorloom/models/poselet.hpp"
#include "factorloom/text.hpp"

namespace factorloom::fuzz {

/// Recomputes the checksum first, since every mutated file would otherwise be rejected by it.
inline void read_pose_weights(std::string_view given) {
  constexpr std::size_t body = 24;
  std::string bytes(given);
  std::uint32_t crc = ~0U;
  for (std::size_t i = body; i < bytes.size(); ++i) {
    crc ^= static_cast<unsigned char>(bytes[i]);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0xedb88320 : 0);
  }
  for (std::size_t i = 0; i < 4 && bytes.size() >= body; ++i)
    bytes[body - 4 + i] = static_cast<char>(~crc >> 8 * i);
  pose::Weights::parse(bytes, "weights").skeleton().sticks();
}

/// Returns a line for each array, with its name, its length and its first values. Mutations of this text
/// reach the value checks far more often than mutations of the file.
inline std::string format_outline(const pose::Weights& weights) {
  std::string text;
  for (const auto& [name, values] : weights.arrays) {
    text += fmt::format("{},{}", name, values.size());
    for (std::size_t i = 0; i < std::min<std::size_t>(values.size(), 6); ++i)
      text += fmt::format(",{}", values[i]);
    text += '\n';
  }
  return text;
}

inline pose::Weights apply_outline(pose::Weights weights, std::string_view outline) {
  for (const std::string_view line : split(outline, '\n')) {
    const std::vector<std::string_view> cells = split(line, ',');
    if (cells.size() < 2) continue;
    std::vector<float>& values = weights.arrays[std::string(cells[0])];
    values.resize(std::clamp<Index>(parse_integer(cells[1]).value_or(0), 0, 100'000));
    for (std::size_t i = 0; i < std::min(values.size(), cells.size() - 2); ++i) {
      const auto value = static_cast<float>(parse_number(cells[i + 2]).value_or(0));
      if (std::isfinite(value)) values[i] = value;  // the container rejects other values
    }
  }
  return weights;
}

/// Weights that load must also run without a crash.
inline void detect_with(const pose::Detector& detector) {
  detector.detect(Image::black(20, 20, 3), {.person_height = 40, .control = {.threads = 1}});
}

inline void load_poselets(const pose::Weights& weights) {
  const auto mixture = pose::PartMixture::from_weights(weights);
  detect_with(pose::PoseletDetector(mixture, pose::Poselets::from_weights(weights, mixture)));
}

inline void load_fields(const pose::Weights& weights) {
  detect_with(pose::FieldsDetector(pose::PoseFields::from_weights(weights), {.updates = 1}));
}

}  // namespace factorloom::fuzz
