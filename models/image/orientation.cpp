#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>

#include "codecs.hpp"

namespace factorloom {
namespace {

int read_orientation(std::string_view exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

Image apply_orientation(Image image, std::string_view exif) {
  const int tag = read_orientation(exif);
  if (tag < 2 || tag > 8) return image;
  const bool transposed = tag >= 5;
  const bool reverse_columns = tag == 2 || tag == 3 || tag == 7 || tag == 8;
  const bool reverse_rows = tag == 3 || tag == 4 || tag == 6 || tag == 7;

  Image oriented = image;
  if (transposed) std::swap(oriented.height, oriented.width);
  for (Index y = 0; y < image.height; ++y) {
    const Index row = reverse_rows ? image.height - 1 - y : y;
    for (Index x = 0; x < image.width; ++x) {
      const Index column = reverse_columns ? image.width - 1 - x : x;
      const Index from = y * image.width + x;
      const Index to = transposed ? column * oriented.width + row : row * oriented.width + column;
      std::copy_n(image.pixel(from), image.channels, oriented.pixel(to));
      if (!image.alpha.empty()) oriented.alpha[to] = image.alpha[from];
    }
  }
  return oriented;
}

}  // namespace factorloom
