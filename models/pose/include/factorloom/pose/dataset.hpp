// Readers of skeletons and labeled images, from CSV files as spreadsheets export them.
#pragma once

#include "factorloom/io/cost_table.hpp"
#include "factorloom/pose/skeleton.hpp"

namespace factorloom::pose {

/// One labeled person. Several examples may refer to the same image.
struct Example {
  std::string name;  ///< as in the file
  std::string path;  ///< of the image
  Pose pose;
};

struct DatasetOptions {
  std::string
      images;  ///< the image directory; by default `images` beside the file, or else the file's directory
  std::string split;    ///< if given, keeps the rows with this value in the column `split`
  Index first_row = 1;  ///< among those rows, counted from 1
  Index last_row = std::numeric_limits<Index>::max();
  double origin = 1;             ///< the file's coordinates of the top left pixel
  bool skip_incomplete = false;  ///< skips rows with a missing joint instead of throwing
  DecimalMark decimal_mark = DecimalMark::unknown;
};

/// Reads the columns `image`, and `NAME_x` and `NAME_y` for each joint. Others are ignored.
std::vector<Example> read_examples(const std::string& path, const Skeleton& skeleton,
                                   const DatasetOptions& options = {});

/// Like `read_examples`, but reads two points for each of `Skeleton::sticks`, from the columns `NAME_x1`,
/// `NAME_y1`, `NAME_x2` and `NAME_y2`.
std::vector<Example> read_sticks(const std::string& path, const Skeleton& skeleton,
                                 const DatasetOptions& options = {});
/// Returns true if the file has the columns that `read_sticks` expects.
bool has_stick_columns(const std::string& path, const Skeleton& skeleton);

/// Reads the columns `joint` and `parent`, and optionally `mirror` and `between`.
Skeleton read_skeleton(const std::string& path);

/// Estimates the standing height of each person in pixels: the total link length, scaled so that the median
/// is 1.14 times the median of the longer side of the joints' bounding box. Throws if a pose has no extent.
std::vector<double> estimate_person_heights(std::span<const Example> examples, const Skeleton& skeleton);

/// Returns the sorted paths of the PNG and JPEG files in a directory.
std::vector<std::string> images_in(const std::string& directory);

}  // namespace factorloom::pose
