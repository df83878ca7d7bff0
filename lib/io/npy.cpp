#include "factorloom/io/npy.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/text.hpp"
#include "join.hpp"

namespace factorloom {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

struct Header {
  std::string type;  // The kind and the size in bytes, such as "f4".
  bool swapped = false;
  bool fortran_order = false;
  Shape shape;
  Index data_offset = 0;
};

// Returns the text after `key:` in the header, which is a Python dictionary.
std::string_view find_header_value(std::string_view dictionary, std::string_view key) {
  const auto colon = dictionary.find(':', dictionary.find(key));
  require(colon != std::string_view::npos, "the header has no '{}'", key);
  return trim(dictionary.substr(colon + 1));
}

Shape parse_shape(std::string_view text) {
  const auto end = text.find(')');
  require(text.starts_with('(') && end != std::string_view::npos, "the header's shape is not a tuple");
  std::vector<Index> extents;
  for (std::string_view item : split(text.substr(1, end - 1), ',')) {
    if (item.empty()) continue;
    if (item.ends_with('L')) item.remove_suffix(1);  // The suffix of a Python 2 long integer.
    const auto extent = parse_integer(item);
    require(extent.has_value(), "the header's shape holds '{}', which is not an integer", item);
    extents.push_back(*extent);
  }
  return Shape(extents);
}

Header parse_header(std::string_view bytes) {
  require(!bytes.starts_with("PK"), "this is a .npz archive; save the one array with numpy.save");
  require(is_npy(bytes), "not a .npy file");
  require(bytes.size() >= 12, "the file ends inside its header");
  const int version = static_cast<unsigned char>(bytes[6]);
  require(version >= 1 && version <= 3, "version {} of the .npy format is unknown", version);
  const Index start = version == 1 ? 10 : 12;
  Index length = 0;
  for (Index i = start - 1; i >= 8; --i) length = length * 256 + static_cast<unsigned char>(bytes[i]);
  require(start + length <= std::ssize(bytes), "the file ends inside its header");
  const std::string_view dictionary = bytes.substr(start, length);

  std::string_view type = find_header_value(dictionary, "descr");
  require(type.starts_with('\'') || type.starts_with('"'), "the array holds records, not numbers");
  type = type.substr(1, type.find(type[0], 1) - 1);
  const bool has_order = type.find_first_of("<>|=") == 0;
  return {.type = std::string(type.substr(has_order ? 1 : 0)),
          .swapped = type.starts_with(native_order == '<' ? '>' : '<'),
          .fortran_order = find_header_value(dictionary, "fortran_order").starts_with("True"),
          .shape = parse_shape(find_header_value(dictionary, "shape")),
          .data_offset = start + length};
}

// IEEE 754 binary16.
struct Half {
  std::uint16_t bits;

  explicit operator float() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t magnitude = (bits & 0x7fffU) << 13;
    if ((bits & 0x7c00) == 0x7c00) return std::bit_cast<float>(sign | magnitude | 0x7f800000U);
    return std::bit_cast<float>(sign | magnitude) * 0x1p112F;  // the difference of the exponents' biases
  }
};

template <class T>
T load(const char* data, Index i, bool swapped) {
  using Bits = std::tuple_element_t<std::countr_zero(sizeof(T)),
                                    std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;
  Bits bits = 0;
  std::memcpy(&bits, data + i * sizeof(T), sizeof(T));
  return std::bit_cast<T>(swapped ? std::byteswap(bits) : bits);
}

// Fills `output` from every `stride`-th element of `data`.
template <class Stored, Real Out>
void convert_elements(const char* data, Index stride, bool swapped, std::span<Out> output) {
  if (stride == 1 && !swapped) {  // This loop is vectorized.
    for (Index i = 0; i < std::ssize(output); ++i) output[i] = static_cast<Out>(load<Stored>(data, i, false));
    return;
  }
  for (Index i = 0; i < std::ssize(output); ++i)
    output[i] = static_cast<Out>(load<Stored>(data, i * stride, swapped));
}

// Returns a contiguous array in C order. Fortran order is transposed in tiles of the last axis, so that both
// reads and writes use entire cache lines.
template <Real Out>
Array convert(const char* data, const Header& header, Index element_size,
              void (*convert_range)(const char*, Index, bool, std::span<Out>)) {
  const Shape& shape = header.shape;
  const auto values = std::make_shared<Buffer<Out>>(shape.size());
  const std::span<Out> output(values->data(), shape.size());
  if (header.fortran_order && shape.rank() > 1 && shape.size() > 0) {
    constexpr Index tile_width = 16;
    const Index rows = shape[0];
    const Index columns = shape[shape.rank() - 1];
    const Shape inner(shape.extents().subspan(1, shape.rank() - 2));
    const Index inner_size = inner.size();
    for (Index middle = 0; middle < inner_size; ++middle) {
      const Shape::Point point = inner.point(middle);
      Index reversed = 0;
      for (int axis = inner.rank() - 1; axis >= 0; --axis) reversed = reversed * inner[axis] + point[axis];
      for (Index column = 0; column < columns; column += tile_width) {
        for (Index row = 0; row < rows; ++row) {
          convert_range(data + ((column * inner_size + reversed) * rows + row) * element_size,
                        inner_size * rows, header.swapped,
                        output.subspan((row * inner_size + middle) * columns + column,
                                       std::min(tile_width, columns - column)));
        }
      }
    }
  } else {
    convert_range(data, 1, header.swapped, output);
  }
  return Array::borrow(values->data(), shape, shape.strides()).owned_by(values).as_immutable();
}

template <class Integer>
bool fits_float(const char* data, const Header& header) {
  bool fits = true;
  for (Index i = 0, size = header.shape.size(); i < size; ++i) {
    const auto value = static_cast<double>(load<Integer>(data, i, header.swapped));
    fits &= static_cast<float>(value) == value;
  }
  return fits;
}

using FileBytes = std::shared_ptr<const std::string>;

template <class Stored>
Array decode(const FileBytes& bytes, const Header& header) {
  const char* data = bytes->data() + header.data_offset;
  if constexpr (Real<Stored>) {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(data) % alignof(Stored) == 0;
    if (!is_aligned || header.swapped || header.fortran_order)
      return convert(data, header, sizeof(Stored), convert_elements<Stored, Stored>);
    return Array::borrow(reinterpret_cast<const Stored*>(data), header.shape, header.shape.strides())
        .owned_by(bytes)
        .as_immutable();
  } else {
    if constexpr (sizeof(Stored) > 2) {
      if (!fits_float<Stored>(data, header))
        return convert(data, header, sizeof(Stored), convert_elements<Stored, double>);
    }
    return convert(data, header, sizeof(Stored), convert_elements<Stored, float>);
  }
}

using Decoder = Array (*)(const FileBytes&, const Header&);

Decoder find_decoder(std::string_view type) {
  static constexpr std::pair<std::string_view, Decoder> decoders[] = {
      {"f2", decode<Half>},          {"f4", decode<float>},         {"f8", decode<double>},
      {"b1", decode<std::uint8_t>},  {"u1", decode<std::uint8_t>},  {"u2", decode<std::uint16_t>},
      {"u4", decode<std::uint32_t>}, {"u8", decode<std::uint64_t>}, {"i1", decode<std::int8_t>},
      {"i2", decode<std::int16_t>},  {"i4", decode<std::int32_t>},  {"i8", decode<std::int64_t>}};
  for (const auto& [name, decoder] : decoders) {
    if (name == type) return decoder;
  }
  fail("the dtype '{}' is not supported; use booleans, integers, or floats of up to 64 bits", type);
}

void write_array(const std::string& path, const void* values, Index value_count, std::string_view type,
                 const Shape& shape) {
  require(value_count == shape.size(), "{}: {} values do not fill the shape {}", path, value_count,
          shape.text());
  std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", native_order, type,
                  join(shape.extents(), ", "), shape.rank() == 1 ? "," : "");
  dictionary.append(63 - (10 + dictionary.size()) % 64, ' ');  // The data is 64-byte aligned.
  dictionary += '\n';
  std::string bytes(magic);
  bytes += {1, 0, static_cast<char>(dictionary.size() % 256), static_cast<char>(dictionary.size() / 256)};
  write_file(path, [&](const auto& write_chunk) {
    write_chunk(bytes + dictionary);
    write_chunk(std::string_view(static_cast<const char*>(values), value_count * (type.back() - '0')));
  });
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(magic); }

Array parse_npy(std::string bytes, std::string_view name) {
  try {
    const Header header = parse_header(bytes);
    const Decoder decoder = find_decoder(header.type);
    const Index value_count = (std::ssize(bytes) - header.data_offset) / (header.type.back() - '0');
    require(value_count >= header.shape.size(),
            "the file is truncated: shape {} needs {} values, and there are {}", header.shape.text(),
            header.shape.size(), value_count);
    return decoder(std::make_shared<const std::string>(std::move(bytes)), header);
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
}

Array read_npy(const std::string& path) { return parse_npy(read_file(path), path); }

void write_npy(const std::string& path, std::span<const std::int32_t> values, const Shape& shape) {
  write_array(path, values.data(), std::ssize(values), "i4", shape);
}

void write_npy(const std::string& path, std::span<const float> values, const Shape& shape) {
  write_array(path, values.data(), std::ssize(values), "f4", shape);
}

void write_npy(const std::string& path, std::span<const double> values, const Shape& shape) {
  write_array(path, values.data(), std::ssize(values), "f8", shape);
}

}  // namespace factorloom
