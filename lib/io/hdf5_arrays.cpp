#include "hdf5_arrays.hpp"

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/opengm.hpp"

#ifdef FACTORLOOM_HDF5_LIBRARY

#include <dlfcn.h>
#include <hdf5.h>

#include <mutex>

// The library is loaded on first use: its roughly 30 dependencies would slow every program start.
#define HDF5(symbol) (*reinterpret_cast<decltype(&(symbol))>(load_hdf5_symbol(HDF5_STRINGIFY(symbol))))
#define HDF5_STRINGIFY(symbol) #symbol  // Applied after expansion: some functions are versioned macros.
// Without these, the library's constants would call it directly.
#undef H5CHECK
#undef H5OPEN
#define H5CHECK
#define H5OPEN

namespace factorloom {
namespace {

void* load_hdf5_symbol(const char* name) {
  static void* const library = dlopen(FACTORLOOM_HDF5_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
  void* const symbol = library != nullptr ? dlsym(library, name) : nullptr;
  require(symbol != nullptr, "cannot load HDF5 from {}; is it installed?", FACTORLOOM_HDF5_LIBRARY);
  return symbol;
}

template <class Status>
Status check_status(Status status) {
  require(status >= 0, "the HDF5 data is damaged or truncated");
  return status;
}

class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(check_status(id)) {}
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() { release_(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
  decltype(&H5Idec_ref) release_ = HDF5(H5Idec_ref);
};

// Holds the library lock and disables its error printing.
class Hdf5Session {
 public:
  Hdf5Session() {
    check_status(HDF5(H5open)());
    HDF5(H5Eget_auto2)(H5E_DEFAULT, &error_handler_, &error_handler_data_);
    set_error_handler_(H5E_DEFAULT, nullptr, nullptr);
  }
  Hdf5Session(const Hdf5Session&) = delete;
  Hdf5Session& operator=(const Hdf5Session&) = delete;
  ~Hdf5Session() { set_error_handler_(H5E_DEFAULT, error_handler_, error_handler_data_); }

 private:
  static inline std::mutex mutex;
  std::lock_guard<std::mutex> lock_{mutex};
  decltype(&H5Eset_auto2) set_error_handler_ = HDF5(H5Eset_auto2);
  H5E_auto2_t error_handler_ = nullptr;
  void* error_handler_data_ = nullptr;
};

// A file in memory needs a name that no real file has.
constexpr const char* image_name = "/dev/null/model.h5";

hid_t create_memory_access_list() {
  const hid_t access = HDF5(H5Pcreate)(HDF5(H5P_CLS_FILE_ACCESS_ID_g));
  HDF5(H5Pset_fapl_core)(access, 1 << 20, false);
  return access;
}

std::vector<std::string> list_members(hid_t group) {
  std::vector<std::string> names;
  const auto append_link_name = [](hid_t, const char* name, const H5L_info_t* link, void* list) {
    if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return herr_t{0};
  };
  check_status(HDF5(H5Literate)(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, append_link_name, &names));
  return names;
}

// Subtracts the size of the dataset from `remaining_values`, and throws if that becomes negative.
std::vector<double> read_dataset(hid_t dataset, const std::string& path, Index& remaining_values) {
  const Hdf5Handle properties(HDF5(H5Dget_create_plist)(dataset));
  require(HDF5(H5Pget_external_count)(properties) == 0 && HDF5(H5Pget_layout)(properties) != H5D_VIRTUAL,
          "'{}' is stored in another file", path);
  const Hdf5Handle space(HDF5(H5Dget_space)(dataset));
  const Index size = check_status(HDF5(H5Sget_simple_extent_npoints)(space));
  require((remaining_values -= size) >= 0, "'{}' declares {} numbers, more than the file can hold", path,
          size);
  std::vector<double> values(size);
  require(
      HDF5(H5Dread)(dataset, HDF5(H5T_NATIVE_DOUBLE_g), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) >= 0,
      "'{}' cannot be read as numbers", path);
  return values;
}

void read_group(hid_t group, const std::string& prefix, Index& remaining_values, Hdf5Arrays& arrays) {
  for (const std::string& name : list_members(group)) {
    const Hdf5Handle member(HDF5(H5Oopen)(group, name.c_str(), H5P_DEFAULT));
    const H5I_type_t type = HDF5(H5Iget_type)(member);
    if (type == H5I_DATASET) arrays[prefix + name] = read_dataset(member, prefix + name, remaining_values);
    if (type == H5I_GROUP && prefix.empty()) read_group(member, name + '/', remaining_values, arrays);
  }
}

}  // namespace

bool supports_hdf5() { return true; }

Hdf5Arrays parse_hdf5(std::string_view bytes) {
  require(bytes.contains("\x89HDF\r\n"), "this is not an HDF5 file");
  const Hdf5Session session;
  const Hdf5Handle access(create_memory_access_list());
  check_status(
      HDF5(H5Pset_file_image)(access, const_cast<char*>(bytes.data()), bytes.size()));  // Makes a copy.
  const Hdf5Handle file(HDF5(H5Fopen)(image_name, H5F_ACC_RDONLY, access));
  const std::vector<std::string> groups = list_members(file);
  const bool has_gm = std::ranges::contains(groups, "gm");
  require(has_gm || groups.size() == 1, "expected a group named 'gm', or only one group");
  const Hdf5Handle group(HDF5(H5Gopen2)(file, has_gm ? "gm" : groups[0].c_str(), H5P_DEFAULT));
  Index remaining_values =
      std::min(max_file_bytes / 8, 128 * std::ssize(bytes));  // Deflate compresses at most 1032:1.
  Hdf5Arrays arrays;
  read_group(group, "", remaining_values, arrays);
  return arrays;
}

std::string format_hdf5(const Hdf5Arrays& arrays) {
  const Hdf5Session session;
  const Hdf5Handle access(create_memory_access_list());
  const Hdf5Handle file(HDF5(H5Fcreate)(image_name, H5F_ACC_TRUNC, H5P_DEFAULT, access));
  const Hdf5Handle link_properties(HDF5(H5Pcreate)(HDF5(H5P_CLS_LINK_CREATE_ID_g)));
  check_status(HDF5(H5Pset_create_intermediate_group)(link_properties, 1));
  const Hdf5Handle properties(HDF5(H5Pcreate)(HDF5(H5P_CLS_DATASET_CREATE_ID_g)));
  check_status(HDF5(H5Pset_obj_track_times)(properties, false));
  for (const auto& [path, values] : arrays) {
    const hsize_t size = values.size();
    const Hdf5Handle space(HDF5(H5Screate_simple)(1, &size, nullptr));
    const hid_t type = path.ends_with("values") ? HDF5(H5T_IEEE_F64LE_g) : HDF5(H5T_STD_U64LE_g);
    const Hdf5Handle dataset(HDF5(H5Dcreate2)(file, ("gm/" + path).c_str(), type, space, link_properties,
                                              properties, H5P_DEFAULT));
    check_status(
        HDF5(H5Dwrite)(dataset, HDF5(H5T_NATIVE_DOUBLE_g), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  }
  check_status(HDF5(H5Fflush)(file, H5F_SCOPE_GLOBAL));
  std::string bytes(check_status(HDF5(H5Fget_file_image)(file, nullptr, 0)), '\0');
  check_status(HDF5(H5Fget_file_image)(file, bytes.data(), bytes.size()));
  return bytes;
}

}  // namespace factorloom

#else

namespace factorloom {

constexpr std::string_view no_hdf5_message =
    "this build has no HDF5; install it (libhdf5-dev) and build again";

bool supports_hdf5() { return false; }
Hdf5Arrays parse_hdf5(std::string_view /*bytes*/) { fail("{}", no_hdf5_message); }
std::string format_hdf5(const Hdf5Arrays& /*arrays*/) { fail("{}", no_hdf5_message); }

}  // namespace factorloom

#endif
