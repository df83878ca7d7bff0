#include <turbojpeg.h>

#include <memory>

#include "codecs.hpp"
#include "factorloom/error.hpp"

namespace factorloom {
namespace {

// Files from some cameras cause one of these warnings. Any other warning means that pixels were lost.
void check_status(tjhandle decoder, int status) {
  if (status == 0) return;
  const std::string_view message = tjGetErrorStr2(decoder);
  for (const char* ignored_warning :
       {"extraneous bytes", "Invalid SOS parameters", "unknown JFIF revision"}) {
    if (message.find(ignored_warning) != std::string_view::npos) return;
  }
  fail("damaged or unsupported JPEG: {}", message);
}

}  // namespace

Image decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, int (*)(tjhandle)> owner(tjInitDecompress(), tjDestroy);
  tjhandle decoder = owner.get();
  if (decoder == nullptr) throw std::bad_alloc();
  const auto* file = reinterpret_cast<const unsigned char*>(bytes.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int color_space = 0;
  check_status(decoder,
               tjDecompressHeader3(decoder, file, bytes.size(), &width, &height, &subsampling, &color_space));
  validate_image_size(height, width);

  const bool is_cmyk = color_space == TJCS_CMYK || color_space == TJCS_YCCK;
  const int format = is_cmyk ? TJPF_CMYK : color_space == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB;
  std::vector<unsigned char> data(Index{height} * width * tjPixelSize[format]);
  check_status(decoder, tjDecompress2(decoder, file, bytes.size(), data.data(), width, 0, height, format,
                                      TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));

  const auto read_sample = [&](Index i) { return static_cast<float>(data[i]); };
  // CMYK samples are stored inverted, following Adobe's convention.
  const auto read_cmyk_sample = [&](Index i) {
    return std::round(read_sample(i / 3 * 4 + i % 3) * read_sample(i / 3 * 4 + 3) / 255);
  };
  return apply_orientation(is_cmyk ? from_interleaved(height, width, 3, read_cmyk_sample)
                                   : from_interleaved(height, width, tjPixelSize[format], read_sample),
                           bytes);
}

}  // namespace factorloom
