#include "factorloom/models/densecrf.hpp"

#include <algorithm>

#include "support.hpp"

using namespace factorloom;

TEST_CASE("DenseCrf: reproduces the label counts of DenseCRF's examples") {
  for (const auto& [index, first_label_count] : {std::pair{1, 11061}, {2, 52149}}) {
    const Image image = read_image(get_data_path(fmt::format("vision/densecrf/im{}.png", index)));
    const Annotation annotation(read_image(get_data_path(fmt::format("vision/densecrf/anno{}.png", index))));
    const Model model = dense_crf({image.samples, image.shape() * 3}, annotation.make_unaries(21, 0.5));
    const Result result = MeanField(dense_crf_updates()).solve(model);
    CHECK(std::abs(std::ranges::count(result.labels, 0) - first_label_count) < image.pixel_count() / 500);
    CHECK(std::ranges::max(result.labels) == 1);
  }
}
