#include "factorloom/io/file.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/models/image.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// NumPy and Pillow wrote these files.
std::string get_array_path(const std::string& name) { return get_case_path("arrays/" + name + ".npy"); }
std::string get_image_path(const std::string& name) { return get_case_path("images/" + name); }

bool is_sequence_from(const Array& array, double first) {
  for (Index i = 0; i < array.size(); ++i) {
    if (array[i] != first + static_cast<double>(i)) return false;
  }
  return true;
}

float compute_max_difference(const Image& a, const Image& b) {
  REQUIRE(a.shape() == b.shape());
  REQUIRE(a.channels == b.channels);
  float maximum = 0;
  for (Index i = 0; i < std::ssize(a.samples); ++i)
    maximum = std::max(maximum, std::abs(a.samples[i] - b.samples[i]));
  return maximum;
}

// Six squares of 8 x 8 pixels, which every image file shows.
Image make_squares_image() {
  const std::vector<Color> colors{{255, 0, 0}, {0, 255, 0},     {0, 0, 255},
                                  {0, 0, 0},   {128, 128, 128}, {255, 255, 0}};
  std::vector<Label> labels(16 * 24);
  for (Label site = 0; site < 16 * 24; ++site) labels[site] = site / 24 / 8 * 3 + site % 24 / 8;
  return render_labels(labels, {16, 24}, colors);
}

}  // namespace

TEST_CASE("Npy: every dtype and memory order gives the same values") {
  for (const std::string name :
       {"f2", "f4", "f8", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "big_endian", "version_2"}) {
    CAPTURE(name);
    const Array array = read_npy(get_array_path(name));
    CHECK(array.shape() == Shape{2, 3, 4});
    CHECK(is_sequence_from(array, name[0] == 'u' ? 0 : -5));
    CHECK(array.is_float() == (name != "f8" && name != "big_endian"));
  }
  const Array fortran = read_npy(get_array_path("fortran"));
  CHECK(fortran.shape() == Shape{2, 3, 2, 19});
  CHECK(is_sequence_from(fortran, 0));
  CHECK(read_npy(get_array_path("b1"))[3] == 1);
  CHECK(read_npy(get_array_path("large_integers"))[1] == 16777217);
  const Array halves = read_npy(get_array_path("half_specials"));
  CHECK(halves[0] == infinity);
  CHECK(halves[1] == 0x1p-24);
  CHECK(halves[2] == -65504);
  CHECK(std::isnan(halves[3]));
}

TEST_CASE("Npy: written files equal NumPy's") {
  const std::string path = get_scratch_path("written_array.npy");
  std::vector<std::int32_t> values(24);
  for (int i = 0; i < 24; ++i) values[i] = i - 5;
  write_npy(path, values, {2, 3, 4});
  CHECK(read_file(path) == read_file(get_array_path("i4")));
  write_npy(path, std::vector{0.1, 1.1}, Shape(2));
  CHECK(is_sequence_from(read_npy(path), 0.1));
}

TEST_CASE("Npy: invalid files are rejected with the cause") {
  CHECK_FAILS("dtype 'c8'", read_npy(get_array_path("complex")));
  CHECK_FAILS("a.npy: not a .npy file", parse_npy("1,2,3", "a.npy"));
  const std::string contents = read_file(get_array_path("f4"));
  for (std::size_t length = 0; length < contents.size(); ++length) {
    CHECK_THROWS_AS(parse_npy(contents.substr(0, length), "a.npy"), Error);
  }
}

TEST_CASE("Image: every file format gives the same samples") {
  const Image color = make_squares_image();
  for (const std::string name : {"rgb.png", "rgba.png", "palette.png", "progressive.jpg", "cmyk.jpg",
                                 "orientation_6.jpg", "unit_range.npy"}) {
    CAPTURE(name);
    CHECK(compute_max_difference(read_image(get_image_path(name)), color) <= (name.ends_with("png") ? 0 : 2));
  }
  for (int tag = 2; tag <= 8; ++tag) {
    CHECK(compute_max_difference(read_image(get_image_path(fmt::format("orientation_{}.png", tag))), color) ==
          0);
  }
  for (const std::string name : {"grey.png", "grey_16.png", "grey_alpha.png", "grey.jpg"}) {
    CAPTURE(name);
    CHECK(compute_max_difference(read_image(get_image_path(name)), to_grey(color)) <= 0.5);
  }
  CHECK(read_image(get_image_path("one_bit.png")).samples[8] == 255);
  const Image transparent = read_image(get_image_path("rgba.png"));
  CHECK(transparent.alpha[0] == 0);
  CHECK(transparent.alpha[8] == 255);
}

TEST_CASE("Image: a PNG round trip preserves samples, and equal channels are read as gray") {
  const std::string path = get_scratch_path("written_image.png");
  const Image image = read_image(get_image_path("rgba.png"));
  write_png(path, image);
  CHECK(read_image(path).samples == image.samples);
  CHECK(read_image(path).alpha == image.alpha);
  const Image gray = read_image(get_image_path("grey.png"));
  write_png(path, to_rgb(gray));
  CHECK(compute_max_difference(read_image(path), gray) == 0);
  CHECK(make_distinct_palette(21)[15] == Color{192, 128, 128});
  CHECK(make_gray_palette(16)[15] == Color{255, 255, 255});
}

TEST_CASE("Image: corrupt files are rejected with the cause") {
  const std::string path = get_scratch_path("damaged_image");
  for (const std::string name : {"rgb.png", "progressive.jpg"}) {
    const std::string contents = read_file(get_image_path(name));
    write_file(path, contents.substr(0, contents.size() - 30));
    CHECK_FAILS("damaged_image: damaged", read_image(path));
  }
  write_file(path, "GIF89a");
  CHECK_FAILS("not a PNG, JPEG or .npy file", read_image(path));
  CHECK_FAILS(".png or .npy", get_output_format("labels.tif"));
}
