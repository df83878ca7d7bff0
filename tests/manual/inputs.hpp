// Writes small versions of the files that the manual's commands read.
#pragma once

#include <filesystem>

#include "../../docs/examples/clutter.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/io/npy.hpp"
#include "support.hpp"

namespace factorloom {

inline void write_model_inputs(const std::filesystem::path& directory) {
  const Model grid = read_model(get_case_path("frustrated_grid.uai"));
  for (const char* name : {"grid.uai", "model.uai", "model.uai.gz", "pedigree.uai"})
    write_model(directory / name, grid);
  for (const char* name : {"model.uai.evid", "pedigree.uai.evid"}) write_file(directory / name, "1 0 1\n");
  write_file(directory / "alarm.net", read_file(get_case_path("quirks.net")));
  write_file(directory / "frequencies.wcsp", read_file(get_case_path("quirks.wcsp")));
  write_file(directory / "asia.bif",
             "variable xray { type discrete [2] {yes, no}; }\nprobability (xray) { table 0.1, 0.9; }\n");
  write_file(directory / "jobs.csv", "Worker;Paint;Weld;Drive\nAnn;12,5;7;\nBob;3,25;;9\n");
}

inline void write_noise(const std::string& path, const Shape& shape, Random& random) {
  std::vector<float> values(shape.size());
  for (float& value : values) value = static_cast<float>(random.normal());
  write_npy(path, values, shape);
}

// The image format is detected from the contents, so a .jpg file may hold a PNG.
inline void write_image_inputs(const std::filesystem::path& directory, Random& random) {
  constexpr Index height = 48;
  constexpr Index width = 80;
  const Image scene = clutter::draw_background(height, width, 12, 10, 3, random);
  for (const char* name : {"photo.jpg", "photo.png", "left.png", "right.png", "noisy.png", "new.png"})
    write_png(directory / name, scene);
  Image scribbles = Image::black(height, width, 1);
  std::ranges::fill(scribbles.samples, 128);
  clutter::draw_stroke(scribbles, {30, 24}, {50, 24}, 4, 255);
  clutter::draw_stroke(scribbles, {4, 4}, {76, 4}, 4, 0);
  for (const char* name : {"rough.png", "scribbles.png", "known.png"}) write_png(directory / name, scribbles);
  for (const char* name : {"logits.npy", "unary.npy"})
    write_noise(directory / name, {height, width, 4}, random);
}

inline void write_part_inputs(const std::filesystem::path& directory, Random& random) {
  write_file(
      directory / "labels.csv",
      "body_x,body_y,head_x,head_y,tail_x,tail_y\n50,60,51,41,72,61\n15,35,14,18,35,32\n40,22,38,6,65,25\n");
  write_noise(directory / "scores.npy", {3, 30, 40}, random);
  for (const char* name : {"body.npy", "head.npy"}) write_noise(directory / name, {30, 40}, random);
  std::filesystem::create_directory(directory / "images");
  for (int i = 0; i < 6; ++i) {
    Image image = clutter::draw_background(64, 64, 3, 6, 1.5, random);
    const pose::Point center = pose::Point{32, 32} + clutter::draw_jitter(3, random);
    for (const pose::Point corner : {pose::Point{-14, -12}, {12, -14}, {15, 13}, {-12, 15}}) {
      clutter::draw_stroke(image, center + corner, center + corner * 0.6, 2, 250);
      clutter::draw_stroke(image, center + corner, center + corner + pose::Point{corner.x / 3, 0}, 2, 10);
    }
    write_png(directory / fmt::format("images/{}.png", i), image);
  }
}

// Stick figures, two to train on and one to test.
inline void write_pose_inputs(const std::filesystem::path& directory, Random& random) {
  const pose::Skeleton human = pose::Skeleton::human();
  const pose::Pose standing = {{22, 90}, {23, 72}, {25, 52}, {35, 52}, {37, 72}, {38, 90}, {14, 52},
                               {16, 38}, {21, 24}, {39, 24}, {44, 38}, {46, 52}, {30, 21}, {30, 8}};
  std::string labels = "image,split";
  for (const auto& joint : human.joints) labels += fmt::format(",{0}_x,{0}_y", joint.name);
  for (const char* name : {"lsp", "negatives"}) std::filesystem::create_directory(directory / name);
  for (int i = 0; i < 3; ++i) {
    const std::string name = fmt::format("{}.png", i);
    Image image = clutter::draw_background(100, 60, 5, 10, 2, random);
    write_png(directory / "negatives" / name, image);
    labels += fmt::format("\n{},{}", name, i < 2 ? "train" : "test");
    pose::Pose pose = standing;
    for (pose::Point& point : pose) point = point + clutter::draw_jitter(1.5, random);
    for (int j = 0; j < human.size(); ++j) {
      labels += fmt::format(",{:.1f},{:.1f}", pose[j].x, pose[j].y);
      if (human.joints[j].parent >= 0)
        clutter::draw_stroke(image, pose[j], pose[human.joints[j].parent], 4, 20);
    }
    for (const auto& target : {directory, directory / "lsp"}) write_png(target / name, image);
  }
  for (const auto& target : {directory, directory / "lsp"}) write_file(target / "joints_oc.csv", labels);
  write_file(directory / "tripod.csv", "joint,parent\ntop,\nhip,top\nleft,hip\nright,hip\n");
  write_file(directory / "tripods.csv",
             "image,top_x,top_y,hip_x,hip_y,left_x,left_y,right_x,right_y\n0.png,26,7,26,26,15,42,37,42\n");
}

inline void write_inputs(const std::filesystem::path& directory) {
  std::filesystem::create_directory(directory);
  Random random(1);
  write_model_inputs(directory);
  write_image_inputs(directory, random);
  write_part_inputs(directory, random);
  write_pose_inputs(directory, random);
}

}  // namespace factorloom
