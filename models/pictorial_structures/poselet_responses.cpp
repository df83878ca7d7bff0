#include "poselet_responses.hpp"

#include "factorloom/kernels/label_rows.hpp"

namespace factorloom::pose {

PoseletView::PoseletView(const Poselets& poselets, const Image& image, Similarity frame)
    : poselets_(poselets) {
  constexpr Index step = 2;      // in cells, between the positions of a poselet
  constexpr double margin = 44;  // in pixels; covers the window of the outermost poselet
  std::vector<Point> centers;
  for (const Poselets::Group& group : poselets.groups) {
    for (const Poselets::Poselet& poselet : group.poselets)
      centers.push_back(get_centroid(poselet.positions));
  }
  const Box box = Box::around(centers);
  const Point corner = box.low - Point{margin, margin};
  frame.shift = frame.shift - corner;
  map_ = extract_features(
      warp(image, frame, std::llround(box.size().y + 2 * margin), std::llround(box.size().x + 2 * margin)),
      poselets.window.octaves());
  patches_.resize(map_.cell_count());

  const Index size = poselets.weights_per_poselet();
  Index poselet_index = 0;
  for (const Poselets::Group& group : poselets.groups) {
    std::vector<Activation>& activations = activations_.emplace_back();
    for (const Poselets::Poselet& poselet : group.poselets) {
      const Cell mean_cell = map_.nearest(map_.to_cells(centers[poselet_index] - corner));
      const Index first = poselet_index++ * size;
      for (const Index dy : {-step, Index{0}, step}) {
        for (const Index dx : {-step, Index{0}, step}) {
          const Cell cell{mean_cell.y / step * step + dy, mean_cell.x / step * step + dx};
          activations.push_back({&poselet, first,
                                 Point{static_cast<double>(dx), static_cast<double>(dy)} * cell_size, cell,
                                 get_label_row_kernels<float>().dot(&poselets.weights[first],
                                                                    get_features(cell).data(), size)});
        }
      }
    }
  }
}

std::span<const float> PoseletView::get_features(Cell cell) {
  std::vector<float>& patch = patches_[cell.y * map_.width + cell.x];
  if (patch.empty()) {
    patch.assign(poselets_.weights_per_poselet(), 1);  // the last element multiplies the bias
    poselets_.window.read(map_, cell, std::span(patch).first(patch.size() - 1));
  }
  return patch;
}

}  // namespace factorloom::pose
