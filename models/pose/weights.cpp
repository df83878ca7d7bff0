#include "factorloom/pose/weights.hpp"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"

namespace factorloom::pose {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view weights_magic = "factorloom pose\n";
constexpr std::uint32_t weights_version = 1;

std::uint32_t compute_checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void append_word(std::string& out, std::size_t value) {
  require(value <= UINT32_MAX, "an entry of {} bytes is too large for a weights file", value);
  const auto word = static_cast<std::uint32_t>(value);
  out.append(reinterpret_cast<const char*>(&word), sizeof word);
}

void append_field(std::string& out, std::string_view bytes) {
  append_word(out, bytes.size());
  out += bytes;
}

struct WeightsReader {
  std::string_view read_bytes(std::size_t size) {
    require(size <= rest.size(), "{} is damaged: it is truncated", source);
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }
  std::uint32_t word() {
    std::uint32_t value = 0;
    std::memcpy(&value, read_bytes(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view field() { return read_bytes(word()); }

  std::string_view rest;
  std::string_view source;
};

}  // namespace

const std::string& Weights::text(std::string_view name) const {
  const auto found = texts.find(name);
  require(found != texts.end(), "the weights lack '{}'", name);
  return found->second;
}

const std::vector<float>& Weights::array(std::string_view name, Index size) const {
  const auto found = arrays.find(name);
  require(found != arrays.end(), "the weights lack '{}'", name);
  require(size < 0 || std::ssize(found->second) == size, "the weights' '{}' needs {} values, not {}", name,
          size, found->second.size());
  return found->second;
}

std::vector<int> Weights::integers(std::string_view name, int low, int high, Index size) const {
  std::vector<int> values;
  for (const double value : array(name, size)) {
    require(value >= low && value <= high && value == std::floor(value),
            "the weights' '{}' contains {}; expected an integer in [{}, {}]", name, value, low, high);
    values.push_back(static_cast<int>(value));
  }
  return values;
}

double Weights::height() const {
  const double pixels = array("height", 1)[0];
  require(pixels >= 16 && pixels <= 2000, "the weights' height = {}; expected 16 to 2000", pixels);
  return pixels;
}

Skeleton Weights::skeleton() const {
  const std::vector<int> links = integers("skeleton", -1, 1 << 16);
  Skeleton skeleton;
  for (std::size_t i = 0; i + 2 < links.size(); i += 3)
    skeleton.joints.push_back({text(fmt::format("joint {}", i / 3)), links[i], links[i + 1], links[i + 2]});
  skeleton.validate();
  return skeleton;
}

void Weights::set_skeleton(const Skeleton& skeleton) {
  std::vector<int> links;
  for (const Skeleton::Joint& joint : skeleton.joints) {
    texts[fmt::format("joint {}", links.size() / 3)] = joint.name;
    links.insert(links.end(), {joint.parent, joint.mirror, joint.between});
  }
  set_integers("skeleton", links);
}

std::vector<Point> Weights::points(std::string_view name, Index count) const {
  const std::vector<float>& values = array(name, 2 * count);
  std::vector<Point> points;
  for (Index i = 0; i < count; ++i) points.push_back({values[2 * i], values[2 * i + 1]});
  return points;
}

void Weights::set_points(const std::string& name, std::span<const Point> points) {
  std::vector<float>& values = arrays[name] = {};
  for (const auto [x, y] : points)
    values.insert(values.end(), {static_cast<float>(x), static_cast<float>(y)});
}

Window Weights::window(std::string_view name) const {
  const std::vector<int> values = integers(name, 0, 1 << 16);
  Window window;
  for (std::size_t i = 0; i + 2 < values.size(); i += 3)
    window.grids.push_back({values[i], values[i + 1], values[i + 2]});
  return window;
}

void Weights::set_window(const std::string& name, const Window& window) {
  std::vector<int> values;
  for (const auto [rows, columns, octave] : window.grids)
    values.insert(values.end(), {rows, columns, octave});
  set_integers(name, values);
}

std::string Weights::bytes() const {
  std::string body;
  append_word(body, texts.size());
  for (const auto& [name, value] : texts) {
    append_field(body, name);
    append_field(body, value);
  }
  append_word(body, arrays.size());
  for (const auto& [name, values] : arrays) {
    append_field(body, name);
    append_field(body, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  }
  std::string out(weights_magic);
  append_word(out, weights_version);
  append_word(out, compute_checksum(body));
  return out + body;
}

Weights Weights::parse(std::string_view bytes, std::string_view source) {
  require(bytes.starts_with(weights_magic), "{} is not a file of pose weights", source);
  WeightsReader reader{bytes.substr(weights_magic.size()), source};
  const std::uint32_t version = reader.word();
  require(version == weights_version,
          "{} has version {} of the weights format, and this release reads version {}", source, version,
          weights_version);
  const std::uint32_t expected = reader.word();
  require(compute_checksum(reader.rest) == expected, "{} is damaged or truncated: its checksum is wrong",
          source);
  Weights weights;
  for (std::uint32_t remaining = reader.word(); remaining > 0; --remaining) {
    const std::string name(reader.field());
    weights.texts[name] = reader.field();
  }
  for (std::uint32_t remaining = reader.word(); remaining > 0; --remaining) {
    const std::string name(reader.field());
    const std::string_view data = reader.field();
    std::vector<float>& values = weights.arrays[name] = std::vector<float>(data.size() / sizeof(float));
    std::copy_n(data.data(), values.size() * sizeof(float), reinterpret_cast<char*>(values.data()));
    require(data.size() % sizeof(float) == 0 &&
                std::ranges::all_of(values, [](float x) { return std::isfinite(x); }),
            "{} is damaged: '{}' is not a list of finite numbers", source, name);
  }
  return weights;
}

Weights Weights::read(const std::string& path) { return parse(read_file(path), path); }

}  // namespace factorloom::pose
