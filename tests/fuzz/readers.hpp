// The project's parsers with valid seed inputs, for libFuzzer and for the mutation test in unit/formats.cpp.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <functional>
#include <stdexcept>

#include "factorloom/error.hpp"
#include "factorloom/io/cost_table.hpp"
#include "factorloom/io/evidence.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/io/opengm.hpp"
#include "factorloom/io/uai.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/models/parts/learning.hpp"
#include "factorloom/pose/dataset.hpp"
#include "factorloom/text.hpp"
#include "weights.hpp"

/// Returns the path of a file in tests/cases. The test support library and the fuzzer each define it.
std::string get_case_path(std::string_view name);

namespace factorloom::fuzz {

/// `read` may throw `Error`. Any other exception is a bug.
struct Reader {
  std::function<void(std::string_view bytes)> read;
  std::vector<std::string> seeds;
};

inline Model read_sample_network() { return read_model(get_case_path("shuffled_rows.bif")); }

/// Parses one array from each line of `text`: its path, then its numbers.
inline Hdf5Arrays parse_arrays(std::string_view text) {
  Hdf5Arrays arrays;
  for (const std::string_view line : split(text, '\n')) {
    const auto tokens = split(line, ' ');
    std::vector<double>& values = arrays[std::string(tokens[0])];
    for (std::size_t i = 1; i < tokens.size(); ++i) values.push_back(parse_number(tokens[i]).value_or(0));
  }
  return arrays;
}

/// Throws `std::logic_error` if a round trip through the format of `name` changes an energy of `model`.
inline void check_read_model(const Model& model, const std::string& name) {
  double entries = static_cast<double>(model.total_label_count());
  if (entries > 300 || model.factor_count() > 300) return;
  for (const Group& group : model.groups())
    group.scopes.for_each([&](Index, Scope scope) { entries += table_size(model.label_counts(scope)); });
  if (entries > 3000) return;
  std::vector<Label> labels = model.label_counts();
  for (Label& label : labels) label /= 2;
  const double energy = model.energy(labels);
  const std::string bytes = format_model(model, name);
  try {
    const double round_trip_energy = parse_model(bytes, name).energy(labels);
    // Terms near the end of a double's range overflow in an order that depends on the format.
    require(round_trip_energy == energy || !std::isfinite(energy) ||
                std::abs(round_trip_energy - energy) <= 1e-6 * (1 + std::abs(energy)),
            "the energy {} became {}", energy, round_trip_energy);
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("{} fails the round trip: {}", name, error.what()));
  }
}

inline Reader make_model_reader(const std::string& name, std::vector<std::string> seeds) {
  return {[name](std::string_view bytes) { check_read_model(parse_model(bytes, name), name); },
          std::move(seeds)};
}

/// Writes `bytes` to a file that is removed at exit and returns its path, for readers that take only paths.
inline std::string write_temporary_file(std::string_view bytes) {
  static const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("factorloom-fuzz-{}", getpid());
  static const std::unique_ptr<const char, int (*)(const char*)> removal(path.c_str(), std::remove);
  std::remove(path.c_str());  // Replacing an existing file would wait for a disk flush.
  write_file(path, bytes);
  return path;
}

inline Reader make_weights_reader(const pose::Weights& weights, void (*load)(const pose::Weights&)) {
  return {[=](std::string_view outline) { load(apply_outline(weights, outline)); },
          {format_outline(weights)}};
}

/// Applies one to three random edits, half of which replace a digit with a boundary value or a delimiter.
inline std::string mutate(std::string text, Random& random) {
  constexpr std::string_view tokens[] = {
      "0",     "1",      "-1",  "2",     "7",     "nan",        "inf",
      "1e400", "1e-400", "0.5", "99999", "1e308", "2147483648", "9223372036854775807",
      "\"",    "(",      ")",   "[",     "]",     "{",          "}",
      ";",     ",",      " ",   "\n"};
  for (int edits = random.between(1, 3); edits > 0 && !text.empty(); --edits) {
    const int offset = random.below(std::ssize(text));
    const int kind = random.below(8);
    if (kind == 0) text.resize(offset);
    if (kind == 1) text.erase(offset, random.between(1, 20));
    if (kind == 2) text.insert(offset, text.substr(random.below(std::ssize(text)), random.between(1, 40)));
    if (kind == 3) text[offset] = static_cast<char>(random.below(256));
    const std::size_t digit = text.find_first_of("0123456789", offset);
    if (kind > 3 && digit != std::string::npos)
      text.replace(digit, 1, tokens[random.below(std::size(tokens))]);
  }
  return text;
}

inline std::vector<Reader> make_readers() {
  const auto read_case = [](std::string_view name) { return read_file(get_case_path(name)); };
  const Model network = read_sample_network();
  const auto format_network = [&](const std::string& name) { return format_model(network, name); };
  const pose::Skeleton arm{{{"elbow"}, {"wrist", 0}}};
  pose::Weights weights;
  weights.set_skeleton(pose::Skeleton::human());
  const std::string labels =
      "image,split,elbow_x,elbow_y,wrist_x,wrist_y\na.png,train,1,2.5,30,4\nb.png,test,5,6,7,8\n";
  return {
      make_model_reader("m.json", {read_case("version1.json"), format_network("m.json")}),
      make_model_reader("m.uai", {read_case("disconnected.uai")}),
      make_model_reader("m.LG", {format_network("m.LG")}),
      make_model_reader("m.bif", {read_case("shuffled_rows.bif")}),
      make_model_reader("m.xml", {read_case("quirks.xml"), format_network("m.xml")}),
      make_model_reader("m.net", {read_case("quirks.net"), format_network("m.net")}),
      make_model_reader("m.fg", {read_case("quirks.fg"), format_network("m.fg")}),
      make_model_reader("m.wcsp", {read_case("quirks.wcsp")}),
      {[](std::string_view text) { check_read_model(from_opengm_arrays(parse_arrays(text)), "m.json"); },
       {read_case("opengm_arrays.txt")}},
      {[network](std::string_view text) { read_evidence(write_temporary_file(text), network); },
       {"1\n2 0 1 2 0\n", fmt::format("variable,state\n\"{}\",0\n{}=1\n", network.name(0), network.name(1))}},
      {[network](std::string_view text) { parse_uai_result(text, "result", network); },
       {"PR\n1\n-2.5\n", "MAP\n4 0 1 0 0\n",
        format_uai_result({.marginals = LabelTable(LabelLayout(network), 0.5)}, Task::marginals)}},
      {[](std::string_view bytes) { parse_npy(std::string(bytes), "a.npy").range(); },
       {read_case("arrays/fortran.npy"), read_case("arrays/f2.npy"), read_case("arrays/version_2.npy")}},
      {[](std::string_view text) { read_cost_matrix(write_temporary_file(text)); },
       {read_case("wide_forbidden.csv"), "Costs\r\n;a;\"b \"\"x\"\"\"\r\nr;1,5;\r\ns;2.000,25;-3\r\n"}},
      {[](std::string_view text) { read_cost_list(write_temporary_file(text)); },
       {"row,column,cost\na,x,1.5\nb,x,inf\nb,y,-2\n"}},
      {[](std::string_view text) { parts::read_structure(write_temporary_file(text)); },
       {read_case("parts_arm_v1.json"), read_case("parts_fan_v1.json")}},
      {[](std::string_view text) { parts::read_examples(write_temporary_file(text)); }, {labels}},
      {[arm](std::string_view text) { pose::read_examples(write_temporary_file(text), arm); }, {labels}},
      {[](std::string_view text) { pose::read_skeleton(write_temporary_file(text)).sticks(); },
       {"joint,parent,mirror,between\nneck,,,\nleft,neck,right,2\nright,neck,left,2\n"}},
      {[arm](std::string_view text) { pose::read_sticks(write_temporary_file(text), arm); },
       {"image,elbow-wrist_x1,elbow-wrist_y1,elbow-wrist_x2,elbow-wrist_y2\na.png,1,2.5,30,4\n"}},
      {read_pose_weights, {weights.bytes()}},
      make_weights_reader(pose::Weights::parse(read_case("tripod_version1.weights"), ""), load_poselets),
      make_weights_reader(pose::Weights::parse(read_case("tripod_fields_version1.weights"), ""), load_fields),
      {[](std::string_view bytes) { read_image(write_temporary_file(bytes)); },
       {read_case("images/unit_range.npy")}},
      {[](std::string_view text) {
         OptionReader reader(text);
         pose::PoseletOptions().read(reader);
         pose::FieldSearchOptions().read(reader);
         reader.reject_unknown("a model");
       },
       {"types=4, Height=1.5e2,links=none"}},
  };
}

}  // namespace factorloom::fuzz
