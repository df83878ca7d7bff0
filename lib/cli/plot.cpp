#include "plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>

namespace factorloom::cli {
namespace {

constexpr double plot_left = 100;
constexpr double plot_width = 560;
constexpr double plot_top = 40;
constexpr double plot_height = 300;
constexpr double panel_height = 400;
constexpr double min_seconds = 1e-6;
constexpr const char* curve_colors[] = {"#1f5fb4", "#d62728", "#2a8c2a", "#e07b00", "#8444b8", "#0f9ba8",
                                        "#8c564b", "#d6479f", "#858500", "#555555", "#00205b", "#7a0019"};

using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

pugi::xml_node add_element(pugi::xml_node parent, const char* tag, Attributes attributes) {
  pugi::xml_node element = parent.append_child(tag);
  for (const auto& [name, value] : attributes) element.append_attribute(name) = value.c_str();
  return element;
}

void add_text(pugi::xml_node parent, double x, double y, const char* anchor, std::string text,
              const std::string& color = "black") {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');  // XML forbids these.
  const Attributes attributes = {{"x", fmt::format("{:.1f}", x)},
                                 {"y", fmt::format("{:.1f}", y)},
                                 {"text-anchor", anchor},
                                 {"fill", color}};
  add_element(parent, "text", attributes).text() = text.c_str();
}

struct Axes {
  double first_decade = 9;
  double last_decade = -9;
  double min_value = 0;
  double max_value = 0;

  explicit Axes(const Panel& panel) {
    std::vector<double> final_values;
    for (const Curve& curve : panel.curves) {
      for (const Steps* steps : {&curve.objective, &curve.lower_bound, &curve.upper_bound}) {
        if (steps->empty()) continue;
        first_decade = std::min(first_decade, std::floor(get_decade(steps->front().first)));
        last_decade = std::max(last_decade, std::floor(get_decade(steps->back().first)) + 1);
        final_values.push_back(steps->back().second);
      }
    }
    if (final_values.empty()) final_values = {first_decade = 0, last_decade = 1};
    // The range excludes early values and outliers, which would compress the other curves into one line.
    std::ranges::sort(final_values);
    const double low = final_values[final_values.size() / 8];
    const double high = final_values[final_values.size() - 1 - final_values.size() / 8];
    const double margin = std::max(0.5 * (high - low), 1e-4 * std::max(1.0, std::abs(high)));
    min_value = low - margin;
    max_value = high + margin;
  }

  static double get_decade(double seconds) { return std::log10(std::max(seconds, min_seconds)); }
  double get_x(double seconds) const {
    return plot_left + plot_width * (get_decade(seconds) - first_decade) / (last_decade - first_decade);
  }
  // Values outside the range are drawn just outside the frame.
  double get_y(double value) const {
    return plot_top + plot_height * std::clamp((max_value - value) / (max_value - min_value), -0.02, 1.02);
  }
};

void draw_axes(pugi::xml_node canvas, const Panel& panel, const Axes& axes) {
  std::string grid;
  for (double decade = axes.first_decade; decade <= axes.last_decade; ++decade) {
    const double x = axes.get_x(std::pow(10, decade));
    grid += fmt::format("M{:.1f} {}v{}", x, plot_top, plot_height);
    add_text(canvas, x, plot_top + plot_height + 22, "middle", fmt::format("{:g} s", std::pow(10, decade)));
  }
  for (int tick = 0; tick <= 4; ++tick) {
    const double value = std::lerp(axes.min_value, axes.max_value, tick / 4.0);
    grid += fmt::format("M{} {:.1f}h{}", plot_left, axes.get_y(value), plot_width);
    add_text(canvas, plot_left - 8, axes.get_y(value) + 4, "end", fmt::format("{:.7g}", value));
  }
  add_element(canvas, "path", {{"d", grid}, {"stroke", "#ddd"}});
  add_text(canvas, plot_left, plot_top - 16, "start",
           fmt::format("{}: {} (bounds dashed)", panel.title, panel.quantity));
}

void draw_steps(pugi::xml_node canvas, const Axes& axes, const Steps& steps, const std::string& color,
                bool is_bound) {
  if (steps.empty()) return;
  std::string path = fmt::format("M{:.1f} {:.1f}", axes.get_x(steps[0].first), axes.get_y(steps[0].second));
  for (const auto& [seconds, value] : steps)
    path += fmt::format("H{:.1f}V{:.1f}", axes.get_x(seconds), axes.get_y(value));
  add_element(canvas, "path",
              {{"d", path},
               {"fill", "none"},
               {"stroke", color},
               {"stroke-width", "1.5"},
               {"stroke-dasharray", is_bound ? "4 3" : "none"}});
  add_element(canvas, "circle",
              {{"cx", fmt::format("{:.1f}", axes.get_x(steps.back().first))},
               {"cy", fmt::format("{:.1f}", axes.get_y(steps.back().second))},
               {"r", "3.5"},
               {"stroke", color},
               {"fill", is_bound ? "none" : color}});
}

}  // namespace

std::string format_svg_plot(const std::vector<Panel>& panels) {
  pugi::xml_document document;
  const pugi::xml_node svg = add_element(document, "svg",
                                         {{"xmlns", "http://www.w3.org/2000/svg"},
                                          {"width", "900"},
                                          {"height", fmt::format("{}", panel_height * panels.size())},
                                          {"font-family", "sans-serif"},
                                          {"font-size", "13"}});
  add_element(svg, "rect", {{"width", "100%"}, {"height", "100%"}, {"fill", "white"}});
  for (std::size_t p = 0; p < panels.size(); ++p) {
    const pugi::xml_node canvas =
        add_element(svg, "g", {{"transform", fmt::format("translate(0 {})", p * panel_height)}});
    const Axes axes(panels[p]);
    draw_axes(canvas, panels[p], axes);
    int row = 0;
    for (const Curve& curve : panels[p].curves) {
      const std::string color = curve_colors[row % std::size(curve_colors)];
      draw_steps(canvas, axes, curve.lower_bound, color, true);
      draw_steps(canvas, axes, curve.upper_bound, color, true);
      draw_steps(canvas, axes, curve.objective, color, false);
      add_text(canvas, plot_left + plot_width + 24, plot_top + 10 + 18 * row++, "start", curve.name, color);
    }
  }
  struct StringWriter final : pugi::xml_writer {
    void write(const void* data, std::size_t size) override {
      text.append(static_cast<const char*>(data), size);
    }
    std::string text;
  } writer;
  document.save(writer);
  return std::move(writer.text);
}

}  // namespace factorloom::cli
