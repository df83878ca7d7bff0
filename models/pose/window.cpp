#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/pose/filter_bank.hpp"

namespace factorloom::pose {

Index Window::size() const {
  constexpr int max_side = 63;
  Index cells = 0;
  for (const auto [rows, columns, octave] : grids) {
    require(
        rows % 2 == 1 && columns % 2 == 1 && std::max(rows, columns) <= max_side && octave >= 0 && octave < 4,
        "a window cannot have {} x {} cells in octave {}: sides are odd and at most {}", rows, columns,
        octave, max_side);
    cells += Index{rows} * columns;
  }
  require(cells > 0, "a window needs at least one cell");
  return cells * channel::per_octave;
}

int Window::octaves() const { return std::ranges::max(grids, {}, &Grid::octave).octave + 1; }

void Window::read(const FeatureMap& map, Cell center, std::span<float> patch) const {
  require(std::ssize(patch) == size() && octaves() * channel::per_octave <= map.channels,
          "the patch or the features do not fit the window");
  auto out = patch.begin();
  for (const auto [rows, columns, octave] : grids) {
    for (Index row = -rows / 2; row <= rows / 2; ++row) {
      for (Index column = -columns / 2; column <= columns / 2; ++column) {
        const Cell cell{center.y + (row << octave), center.x + (column << octave)};
        const bool inside = cell.y >= 0 && cell.y < map.height && cell.x >= 0 && cell.x < map.width;
        out = inside ? std::copy_n(map.at(cell) + octave * channel::per_octave, channel::per_octave, out)
                     : std::fill_n(out, channel::per_octave, 0.0F);
      }
    }
  }
}

void Window::mirror(std::span<float> patch) const {
  require(std::ssize(patch) == size(), "the patch does not fit the window");
  constexpr Index cell = channel::per_octave;
  mirror_channels(patch);
  auto line = patch.begin();
  for (const Grid& grid : grids) {
    for (Index row = 0; row < grid.rows; ++row, line += grid.columns * cell) {
      for (Index left = 0; left < grid.columns / 2; ++left)
        std::swap_ranges(line + left * cell, line + (left + 1) * cell,
                         line + (grid.columns - 1 - left) * cell);
    }
  }
}

}  // namespace factorloom::pose
