#include "factorloom/io/model_file.hpp"

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json_model.hpp"
#include "factorloom/io/opengm.hpp"
#include "factorloom/io/uai.hpp"
#include "factorloom/text.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

struct Format {
  std::string_view extension;
  Model (*parse)(std::string_view bytes, std::string_view file);  // Null for a write-only format.
  std::string (*format)(const Model& model);
  bool keeps_names = false;
  double (*parse_upper_bound)(std::string_view bytes, std::string_view file) = nullptr;
};

constexpr Format formats[] = {
    {".json", parse_json_model, format_json_model, true},
    {".uai", parse_uai, format_uai},
    {".LG", parse_log_uai, format_log_uai},
    {".bif", parse_bif, format_bif, true},
    {".xml", parse_xmlbif, format_xmlbif, true},
    {".xmlbif", parse_xmlbif, format_xmlbif, true},
    {".bifxml", parse_xmlbif, format_xmlbif, true},
    {".net", parse_hugin, format_hugin, true},
    {".fg", parse_libdai, format_libdai},
    {".wcsp", parse_wcsp, format_wcsp, false, parse_wcsp_upper_bound},
    {".h5", parse_opengm, format_opengm},
    {".hdf5", parse_opengm, format_opengm},
    {".dot", nullptr, format_dot, true},
    {".gv", nullptr, format_dot, true},
};

const Format& find_format(const std::string& path, bool is_writing) {
  const std::string extension = get_file_extension(path);
  std::string extensions;
  for (const Format& format : formats) {
    if (!is_writing && format.parse == nullptr) continue;
    if (equal_ignoring_case(format.extension, extension)) return format;
    extensions += fmt::format("{}, ", format.extension);
  }
  fail("{}: the name of a model file to {} must end in one of {}optionally followed by .gz", path,
       is_writing ? "write" : "read", extensions);
}

}  // namespace

Model parse_model(std::string_view bytes, const std::string& name) {
  return find_format(name, false).parse(bytes, name);
}

std::string format_model(const Model& model, const std::string& name) {
  const Format& format = find_format(name, true);
  try {
    std::string bytes = format.format(model);
    require(std::ssize(bytes) <= max_file_bytes, "the file would exceed the limit of {} GB for reading",
            max_file_bytes >> 30);
    return bytes;
  } catch (const Error& error) {
    fail("cannot write {}: {}", name, error.what());
  }
}

bool format_keeps_names(const std::string& name) { return find_format(name, true).keeps_names; }

ModelFile read_model_file(const std::string& path) {
  const Format& format = find_format(path, false);
  const std::string bytes = read_text_file(path);
  return {format.parse(bytes, path),
          format.parse_upper_bound != nullptr ? format.parse_upper_bound(bytes, path) : infinity};
}

Model read_model(const std::string& path) { return read_model_file(path).model; }

void write_model(const std::string& path, const Model& model) { write_file(path, format_model(model, path)); }

Result below_upper_bound(Result result, Task task, double upper_bound) {
  if (upper_bound == infinity || get_semiring(task) != Semiring::min || result.status == Status::infeasible)
    return result;
  const bool is_exact = result.status == Status::exact;
  if (result.energy >= upper_bound) {
    const bool is_proven = is_exact || result.lower_bound >= upper_bound;
    return {.status = is_proven ? Status::infeasible : Status::unknown,
            .stopped_by = result.stopped_by,
            .solver = result.solver,
            .lower_bound = is_proven ? infinity : result.lower_bound,
            .iterations = result.iterations,
            .seconds = result.seconds,
            .message = is_proven || !result.has_answer()
                           ? result.message
                           : fmt::format(
                                 "the best labeling found has energy {}, which is not below the file's upper "
                                 "bound of {}; raise the time limit or use an exact solver",
                                 result.energy, upper_bound)};
  }
  std::erase_if(result.labelings, [&](const Labeling& labeling) { return labeling.energy >= upper_bound; });
  for (double& energy : result.min_marginals.flat()) {
    if (is_exact && energy >= upper_bound) energy = infinity;
  }
  return result;
}

}  // namespace factorloom
