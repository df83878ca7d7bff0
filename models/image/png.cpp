#include <png.h>

#include <algorithm>
#include <cstring>

#include "codecs.hpp"
#include "factorloom/error.hpp"

namespace factorloom {
namespace {

// libpng's simplified interface is not used, because it applies a gamma curve to 16-bit samples.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : unread_(bytes) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, &unread_, read);
  }
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning);
  png_infop info = png_create_info_struct(png);

 private:
  static void on_error(png_structp /*png*/, png_const_charp message) { fail("damaged PNG: {}", message); }
  static void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}
  static void read(png_structp source, png_bytep out, std::size_t count) {
    auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(source));
    if (count > unread.size()) png_error(source, "the file is truncated");
    std::memcpy(out, unread.data(), count);
    unread.remove_prefix(count);
  }

  std::string_view unread_;
};

class Writer {
 public:
  Writer() {
    if (info == nullptr) throw std::bad_alloc();
    png_set_write_fn(png, &bytes, write, [](png_structp /*png*/) {});
  }
  ~Writer() { png_destroy_write_struct(&png, &info); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, nullptr);
  png_infop info = png_create_info_struct(png);

 private:
  static void on_error(png_structp /*png*/, png_const_charp message) {
    fail("cannot encode a PNG: {}", message);
  }
  static void write(png_structp target, png_bytep data, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(target))->append(reinterpret_cast<const char*>(data), count);
  }
};

}  // namespace

Image decode_png(std::string_view bytes) {
  const Reader reader(bytes);
  png_read_info(reader.png, reader.info);
  const Index height = png_get_image_height(reader.png, reader.info);
  const Index width = png_get_image_width(reader.png, reader.info);
  validate_image_size(height, width);
  png_set_expand(reader.png);  // palettes, fewer than 8 bits, and a transparent color
  png_set_interlace_handling(reader.png);
  png_read_update_info(reader.png, reader.info);

  const std::size_t row_bytes = png_get_rowbytes(reader.png, reader.info);
  std::vector<png_byte> data(height * row_bytes);
  std::vector<png_bytep> rows(height);
  for (Index y = 0; y < height; ++y) rows[y] = &data[y * row_bytes];
  png_read_image(reader.png, rows.data());
  png_read_end(reader.png, reader.info);

  const int planes = png_get_channels(reader.png, reader.info);
  const auto read_8_bits = [&](Index i) { return static_cast<float>(data[i]); };
  const auto read_16_bits = [&](Index i) {
    return static_cast<float>(data[2 * i] * 256 + data[2 * i + 1]) / 257;
  };
  Image image = png_get_bit_depth(reader.png, reader.info) == 16
                    ? from_interleaved(height, width, planes, read_16_bits)
                    : from_interleaved(height, width, planes, read_8_bits);
  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(reader.png, reader.info, &exif_size, &exif) == 0) return image;
  return apply_orientation(std::move(image), std::string("Exif\0\0", 6).append(exif, exif + exif_size));
}

std::string encode_png(const Image& image, int bits) {
  const bool has_alpha = !image.alpha.empty();
  Writer writer;
  png_set_IHDR(writer.png, writer.info, image.width, image.height, bits,
               (image.channels == 3 ? PNG_COLOR_MASK_COLOR : 0) | (has_alpha ? PNG_COLOR_MASK_ALPHA : 0),
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(writer.png, writer.info);
  std::vector<png_byte> row;
  const auto append_sample = [&](float sample) {
    const auto level = std::lrint(std::clamp(sample, 0.F, 255.F) * (bits == 16 ? 257.F : 1.F));
    if (bits == 16) row.push_back(static_cast<png_byte>(level >> 8));
    row.push_back(static_cast<png_byte>(level));
  };
  for (Index first = 0; first < image.pixel_count(); first += image.width) {
    row.clear();
    for (Index site = first; site < first + image.width; ++site) {
      std::for_each_n(image.pixel(site), image.channels, append_sample);
      if (has_alpha) append_sample(image.alpha[site]);
    }
    png_write_row(writer.png, row.data());
  }
  png_write_end(writer.png, nullptr);
  return std::move(writer.bytes);
}

}  // namespace factorloom
