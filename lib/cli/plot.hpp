#pragma once

#include <string>
#include <vector>

namespace factorloom::cli {

/// A step function, as (seconds, value) pairs with increasing times and finite values.
using Steps = std::vector<std::pair<double, double>>;

/// One solver's energy or log Z, drawn solid, and its bounds, drawn dashed.
struct Curve {
  std::string name;
  Steps objective;
  Steps lower_bound;
  Steps upper_bound;
};

struct Panel {
  std::string title;
  std::string quantity;
  std::vector<Curve> curves;
};

/// Returns an SVG document with the panels stacked vertically and a logarithmic time axis.
std::string format_svg_plot(const std::vector<Panel>& panels);

}  // namespace factorloom::cli
