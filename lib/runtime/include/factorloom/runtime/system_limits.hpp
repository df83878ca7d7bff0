// What the machine and the process's control groups allow.
#pragma once

#include <string>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// The tightest limits of a process's control groups and their ancestors, in cgroup v1 and v2.
struct CgroupLimits {
  double available_bytes = infinity;  ///< the memory limit less the usage; inactive file cache counts as free
  double cpu_count = infinity;        ///< the CPU quota divided by its period
};

/// Reads `root`/proc/self/cgroup, `root`/proc/self/mountinfo and the files that they lead to. A file that is
/// missing sets no limit.
CgroupLimits read_cgroup_limits(const std::string& root = "");

/// Returns the minimum of the machine's available memory, that of the control groups, and the process's
/// resource limits. The value is at most one second old.
double get_available_memory_bytes();

/// Returns the CPU quota of the control groups, rounded up, or the maximum `int` if there is none.
int get_cpu_quota();

}  // namespace factorloom
