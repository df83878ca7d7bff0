#include "factorloom/runtime/system_limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <mutex>
#include <optional>
#include <sstream>

#include "factorloom/runtime/deadline.hpp"

namespace factorloom {
namespace {

// Returns the number that follows the word `key`, or the first word if `key` is empty. "max" is no number.
std::optional<double> read_number(const std::string& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && word != key;) {
    if (!(file >> word)) return std::nullopt;
  }
  double number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

bool lists_item(const std::string& list, const std::string& item) {
  return ("," + list + ",").contains("," + item + ",");
}

// In mountinfo a space, tab, newline or backslash is written as a backslash and three octal digits.
std::string unescape_path(std::string path) {
  for (std::size_t i = 0; i + 4 <= path.size(); ++i) {
    if (int code = 0;
        path[i] == '\\' && std::from_chars(&path[i + 1], &path[i + 4], code, 8).ec == std::errc())
      path.replace(i, 4, 1, static_cast<char>(code));
  }
  return path;
}

// Returns the process's path in the hierarchy of `controller`, which is empty for v2.
std::optional<std::string> find_cgroup(const std::string& root, const std::string& controller) {
  std::ifstream file(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path)) {
    if (lists_item(controllers, controller)) return path;
  }
  return std::nullopt;
}

void apply_memory_limit(const std::string& directory, bool is_v2, CgroupLimits& limits) {
  const auto limit = read_number(directory + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes"));
  if (!limit || *limit > 0x1p62) return;  // v1 writes "no limit" as a value near 2^63
  const double usage =
      read_number(directory + (is_v2 ? "/memory.current" : "/memory.usage_in_bytes")).value_or(0);
  const double cache =
      read_number(directory + "/memory.stat", is_v2 ? "inactive_file" : "total_inactive_file").value_or(0);
  limits.available_bytes = std::clamp(*limit - std::max(0.0, usage - cache), 0.0, limits.available_bytes);
}

void apply_cpu_quota(const std::string& directory, bool is_v2, CgroupLimits& limits) {
  double quota = 0;
  double period = 0;
  if (is_v2) {
    std::ifstream(directory + "/cpu.max") >> quota >> period;
  } else {
    quota = read_number(directory + "/cpu.cfs_quota_us").value_or(0);
    if (quota > 0) period = read_number(directory + "/cpu.cfs_period_us").value_or(0);
  }
  if (quota > 0 && period > 0) limits.cpu_count = std::min(limits.cpu_count, quota / period);
}

// Applies the limits from the process's group up to the mount point, whose own group is `mount_root`.
void apply_hierarchy(const std::string& root, const std::string& mount_root, const std::string& mount_point,
                     const std::string& controller, CgroupLimits& limits) {
  const std::optional<std::string> cgroup = find_cgroup(root, controller);
  const std::string prefix = mount_root == "/" ? "" : mount_root;
  if (!cgroup || !cgroup->starts_with('/') || !(*cgroup + "/").starts_with(prefix + "/")) return;
  for (std::string path = *cgroup == "/" ? "" : cgroup->substr(prefix.size());; path.erase(path.rfind('/'))) {
    const std::string directory = root + mount_point + path;
    if (controller != "cpu") apply_memory_limit(directory, controller.empty(), limits);
    if (controller != "memory") apply_cpu_quota(directory, controller.empty(), limits);
    if (path.empty()) return;
  }
}

struct SystemLimits {
  double available_bytes = 0;
  double cpu_count = 0;
  double read_at = -infinity;
};

SystemLimits get_system_limits() {
  static std::mutex mutex;
  static SystemLimits limits;
  const std::scoped_lock lock(mutex);
  if (get_monotonic_seconds() - limits.read_at < 1) return limits;
  const CgroupLimits cgroup = read_cgroup_limits();
  const double physical_kb = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 1024;
  double bytes = std::min(cgroup.available_bytes,
                          1024 * read_number("/proc/meminfo", "MemAvailable:").value_or(physical_kb));
  for (const auto& [resource, key] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      const double used = 1024 * read_number("/proc/self/status", key).value_or(0);
      bytes = std::clamp(static_cast<double>(limit.rlim_cur) - used, 0.0, bytes);
    }
  }
  return limits = {bytes, cgroup.cpu_count, get_monotonic_seconds()};
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string ignored, mount_root, mount_point, type, options;
    std::istringstream(line) >> ignored >> ignored >> ignored >> mount_root >> mount_point;
    std::istringstream(line.substr(separator + 3)) >> type >> ignored >> options;
    for (const std::string controller : {"", "memory", "cpu"}) {
      if (type == "cgroup2" ? controller.empty() : lists_item(options, controller))
        apply_hierarchy(root, unescape_path(mount_root), unescape_path(mount_point), controller, limits);
    }
  }
  return limits;
}

double get_available_memory_bytes() { return get_system_limits().available_bytes; }

int get_cpu_quota() {
  static const int quota = static_cast<int>(
      std::min<double>(std::ceil(get_system_limits().cpu_count), std::numeric_limits<int>::max()));
  return quota;
}

}  // namespace factorloom
