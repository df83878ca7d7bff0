// The pieces of lib/runtime, and the shared graph types.
#include <filesystem>

#include "factorloom/graph/components.hpp"
#include "factorloom/graph/csr_graph.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/runtime/memory_budget.hpp"
#include "factorloom/runtime/system_limits.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// Writes files below a scratch root, and reads the limits from there.
CgroupLimits read_mock_limits(const std::string& root, const std::map<std::string, std::string>& files) {
  for (const auto& [path, contents] : files) {
    std::filesystem::create_directories(std::filesystem::path(get_scratch_path(root + path)).parent_path());
    write_scratch_file(root + path, contents);
  }
  return read_cgroup_limits(get_scratch_path(root));
}

}  // namespace

TEST_CASE("read_cgroup_limits: v2 takes the tightest ancestor, less the usage without inactive cache") {
  const CgroupLimits limits = read_mock_limits(
      "v2", {{"/proc/self/cgroup", "0::/jobs/one\n"},
             {"/proc/self/mountinfo",
              "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /my\\040groups rw shared:4 - cgroup2 "
              "cgroup2 rw\n"},
             {"/my groups/jobs/memory.max", "1000\n"},
             {"/my groups/jobs/memory.current", "700\n"},
             {"/my groups/jobs/memory.stat", "anon 500\nactive_file 50\ninactive_file 100\n"},
             {"/my groups/jobs/cpu.max", "max 100000\n"},
             {"/my groups/jobs/one/memory.max", "max\n"},
             {"/my groups/jobs/one/cpu.max", "150000 100000\n"}});
  CHECK(limits.available_bytes == 400);
  CHECK(limits.cpu_count == 1.5);
}

TEST_CASE("read_cgroup_limits: v1 follows a mount whose root is the container's group") {
  const CgroupLimits limits = read_mock_limits(
      "v1",
      {{"/proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/a/job\n3:cpu,cpuacct:/docker/a\n0::/\n"},
       {"/proc/self/mountinfo",
        "40 36 0:36 /docker/a /cg/memory rw - cgroup cgroup rw,memory\n"
        "41 36 0:37 /docker/a /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"},
       {"/cg/memory/memory.limit_in_bytes", "9223372036854771712\n"},
       {"/cg/memory/job/memory.limit_in_bytes", "2000\n"},
       {"/cg/memory/job/memory.usage_in_bytes", "900\n"},
       {"/cg/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n"},
       {"/cg/cpu/cpu.cfs_quota_us", "300000\n"},
       {"/cg/cpu/cpu.cfs_period_us", "100000\n"}});
  CHECK(limits.available_bytes == 1300);
  CHECK(limits.cpu_count == 3);
}

TEST_CASE("read_cgroup_limits: missing or malformed files set no limit") {
  const std::string mount = "30 22 0:26 / /cg rw - cgroup2 cgroup2 rw\n";
  for (const std::string membership : {"", "0::", "0::relative\n", "0::/../x\n", "0\n", "0:://\n"}) {
    const CgroupLimits limits = read_mock_limits(
        "malformed", {{"/proc/self/cgroup", membership},
                      {"/proc/self/mountinfo", mount + " - cgroup\n1 2 3 \\ \\9 - cgroup2\n"},
                      {"/cg/memory.max", "many\n"},
                      {"/cg/cpu.max", "5\n"}});
    CHECK(limits.available_bytes == infinity);
    CHECK(limits.cpu_count == infinity);
  }
}

TEST_CASE("MemoryBudget: limits the large buffers of a thread and of its parallel tasks") {
  constexpr Index megabyte = 1 << 20;
  const ThreadResources resources{.memory = std::make_shared<MemoryBudget>(3.0 * megabyte)};
  const ResourceScope scope(resources);
  Buffer<char> first(2 * megabyte);
  CHECK_THROWS_AS(LargeVector<char>(2 * megabyte), MemoryLimitExceeded);
  CHECK_THROWS_AS(parallel_tasks(8, [](Index) { const Buffer<char> buffer(2 * megabyte); }),
                  MemoryLimitExceeded);
  first = Buffer<char>();
  CHECK(Buffer<char>(3 * megabyte).size() == 3 * megabyte);
}

TEST_CASE("WorkCounter: polls the deadline only at intervals of work") {
  const RunContext expired(Deadline(0), nullptr);
  WorkCounter counter(expired);
  counter.add_work(1000);
  CHECK(!counter.must_stop());
  CHECK_THROWS_AS(counter.add_work(1e6), Interrupted);
  CHECK(counter.must_stop());
}

TEST_CASE("IterationDriver: stops on convergence, the iteration limit or a proof") {
  const RunContext context;
  double residual = 1;
  const auto halve = [&] { return IterationOutcome{residual /= 2}; };
  IterationDriver converging(context, {.tolerance = 0.125});
  CHECK(converging.run(halve) == Stop::converged);
  CHECK(converging.iteration_count() == 3);
  CHECK(IterationDriver(context, {.max_iterations = 2}).run(halve) == Stop::iterations);

  Incumbent incumbent({}, [] { return 0.5; });
  incumbent.update(std::array{0}, 10);
  double bound = 8.75;
  IterationDriver proving(context, {.incumbent = &incumbent});
  CHECK(proving.run([&] {
    incumbent.raise_bound(bound += 0.25);
    return IterationOutcome();
  }) == Stop::finished);
  CHECK(bound == 9.75);
  CHECK(incumbent.lower_bound() == 10);
}

TEST_CASE("CsrGraph: keeps the order of each node's arcs") {
  const CsrGraph<int> graph(3, [](const auto& add) {
    for (const auto& [node, arc] : {std::pair(2, 7), {0, 8}, {2, 5}}) add(node, arc);
  });
  CHECK(graph.node_count() == 3);
  CHECK(std::ranges::equal(graph[0], std::array{8}));
  CHECK(graph[1].empty());
  CHECK(std::ranges::equal(graph[2], std::array{7, 5}));
}

TEST_CASE("find_components: numbers components by their first variable") {
  Model model;
  model.add_block(5, 1);
  model.add_table({4, 0, 2}, {0});
  const Components components = find_components(model);
  CHECK(components.indices == std::vector{0, 1, 0, 2, 0});
  CHECK(components.sizes == std::vector<Index>{3, 1, 1});
}
