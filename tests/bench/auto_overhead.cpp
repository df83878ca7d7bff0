// bench_auto_overhead map|marginals TIMEOUT_SECONDS (KIND SIZE | FILE [EVIDENCE_FILE])
// Compares `auto` with the best named solver, then runs every solver under limits of 0.1 s and 64 MB. Each
// solve runs on one thread in a child process, so that it starts with cold caches and has its own peak
// memory.
#include <fmt/ranges.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "factorloom/io/evidence.hpp"
#include "factorloom/io/model_file.hpp"
#include "generated_models.hpp"
#include "timing.hpp"

using namespace factorloom;

namespace {

constexpr double megabyte = 1 << 20;
constexpr double time_limit_seconds = 0.1;
constexpr double time_limit_tolerance_seconds = 0.05;
constexpr double memory_limit_mb = 64;
constexpr double grace_period_seconds = 0.3;  // from the cancellation of a solve to the end of its process

enum class Outcome : std::uint8_t { crashed, killed, rejected, canceled, returned };

struct Measurement {
  Outcome outcome = Outcome::crashed;
  Status status = Status::unknown;
  double energy = infinity;
  double marginal_checksum = 0;
  double cpu_seconds = 0;
  double wall_seconds = 0;
  double improvement_seconds = 0;    // CPU time at which `energy` was first reported
  double target_seconds = infinity;  // CPU time at which the target energy was first reported
  double peak_mb = 0;
  std::array<char, 200> solver{};  // `Result::solver`

  // Without a timeout this is the entire solve.
  double get_solution_seconds() const {
    return outcome == Outcome::returned ? cpu_seconds : improvement_seconds;
  }
};

struct Job {
  const Model& model;
  const Query& query;
  std::string solver;
  double timeout_seconds = 0;  // CPU time after which the solve is canceled
  Control control{.memory_limit = 2048 * megabyte, .threads = 1};
  double target_energy = -infinity;
  bool stop_at_target = false;
  bool exact_only = false;
};

std::atomic<bool> cancel_requested = false;

bool reaches_energy(double energy, double target) {
  return std::isfinite(energy) && std::isfinite(target) && energy <= target + 1e-9 * std::abs(target);
}

double get_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// The first expiry cancels the solve, and the second terminates the process with SIGPROF.
void start_timer(double timeout_seconds) {
  struct sigaction action{};
  action.sa_handler = [](int) { cancel_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGPROF, &action, nullptr);
  const auto to_timeval = [](double seconds) {
    const long microseconds = std::lround(1e6 * seconds);
    return timeval{microseconds / 1'000'000, microseconds % 1'000'000};
  };
  const itimerval timer{to_timeval(grace_period_seconds), to_timeval(timeout_seconds)};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

// Maps the program's code before the measurement, which would otherwise count it as time and memory.
void prefault_code() {
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void*) {
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          const std::uintptr_t offset = segment.p_vaddr % getpagesize();
          // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader reports addresses as integers.
          madvise(reinterpret_cast<void*>(object->dlpi_addr + segment.p_vaddr - offset),
                  segment.p_filesz + offset, MADV_POPULATE_READ);
        }
        return 0;
      },
      nullptr);
}

void run_job(const Job& job, Measurement& measurement) {
  prefault_code();
  const auto solver = builtin_solvers().solver(job.solver);
  const bench::PeakMemory memory;
  start_timer(job.timeout_seconds);
  const double start_seconds = get_cpu_seconds();
  const auto record_energy = [&](double energy) {
    if (energy >= measurement.energy || reaches_energy(measurement.energy, energy)) return;
    measurement.energy = energy;
    measurement.improvement_seconds = get_cpu_seconds() - start_seconds;
    if (!reaches_energy(energy, job.target_energy)) return;
    measurement.target_seconds = std::min(measurement.target_seconds, measurement.improvement_seconds);
    if (job.stop_at_target) cancel_requested = true;
  };
  Control control = job.control;
  control.cancel = &cancel_requested;
  control.progress = [&](const Progress& progress) { record_energy(progress.energy); };

  Result result;
  Outcome outcome = Outcome::rejected;
  measurement.wall_seconds = bench::measure_min_seconds(1, [&] {
    try {
      const Run run(job.model, job.query, control);
      const Verdict verdict = solver->check(run);
      if (job.exact_only && verdict.fit != Fit::exact) return;
      result = solver->solve(run, verdict);
      outcome = cancel_requested ? Outcome::canceled : Outcome::returned;
    } catch (const Refusal&) {
      outcome = Outcome::rejected;
    }
  });
  measurement.cpu_seconds = get_cpu_seconds() - start_seconds;
  record_energy(result.energy);
  measurement.energy = result.energy;
  measurement.peak_mb = memory.mb();
  measurement.status = result.status;
  result.solver.copy(measurement.solver.data(), measurement.solver.size() - 1);
  Random random(1);
  for (const double probability : result.marginals.flat())
    measurement.marginal_checksum += probability * random.uniform(0, 1);
  measurement.outcome = outcome;
}

Measurement measure_once(const Job& job) {
  static auto* const shared = static_cast<Measurement*>(
      mmap(nullptr, sizeof(Measurement), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  *shared = {};
  const pid_t child = fork();
  require(child >= 0, "fork failed with errno = {}", errno);
  if (child == 0) {
    run_job(job, *shared);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (status == 0) return *shared;
  const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
  const double seconds = killed ? job.timeout_seconds + grace_period_seconds : 0;
  return {.outcome = killed ? Outcome::killed : Outcome::crashed,
          .cpu_seconds = seconds,
          .wall_seconds = seconds};
}

// Returns the fastest of up to three solves, within about 20 ms.
Measurement measure(const Job& job) {
  Measurement best = measure_once(job);
  for (int count = 1; count < 3 && best.status != Status::unknown && count * best.cpu_seconds < 0.02;
       ++count) {
    const Measurement next = measure_once(job);
    if (next.outcome == best.outcome && next.cpu_seconds < best.cpu_seconds) best = next;
  }
  return best;
}

bool is_better(const Measurement& candidate, const Measurement& best, Task task) {
  if (task == Task::marginals)
    return candidate.status == Status::exact &&
           (best.status != Status::exact || candidate.cpu_seconds < best.cpu_seconds);
  if (!std::isfinite(candidate.energy) || !std::isfinite(best.energy)) return std::isfinite(candidate.energy);
  if (!reaches_energy(candidate.energy, best.energy)) return false;
  return !reaches_energy(best.energy, candidate.energy) ||
         candidate.get_solution_seconds() < best.get_solution_seconds();
}

// Returns JSON members. `seconds` is null if no named solver has a solution, or if `auto` does not reach it.
std::string compare_with_named_solvers(const Model& model, const Query& query, double timeout_seconds) {
  Job job{model, query, "", timeout_seconds};
  job.exact_only = query.task == Task::marginals;
  Measurement best;
  std::string best_solver;
  int timeout_count = 0;
  bool is_proven = false;
  for (const SolverEntry& entry : builtin_solvers().solvers()) {
    if (entry.name == "auto") continue;
    job.solver = entry.name;
    const Measurement candidate = measure(job);
    timeout_count +=
        !is_proven && (candidate.outcome == Outcome::canceled || candidate.outcome == Outcome::killed);
    if (is_better(candidate, best, query.task)) {
      best = candidate;
      best_solver = entry.name;
    }
    if (candidate.status != Status::exact) continue;
    is_proven = true;  // A later solver can only be better by being faster.
    job.timeout_seconds = std::min(job.timeout_seconds, candidate.cpu_seconds + 1e-3);
  }
  const std::string members =
      fmt::format(R"("timeouts": {}, "best_solver": "{}")", timeout_count, best_solver);
  if (best_solver.empty()) return members + R"(, "seconds": null)";

  // `auto` runs to its end if the optimum is proven, so that its memory covers the proof too.
  const Measurement automatic =
      measure({.model = model,
               .query = query,
               .solver = "auto",
               .timeout_seconds = std::max(timeout_seconds, 2 * best.get_solution_seconds()),
               .target_energy = best.energy,
               .stop_at_target = best.status != Status::exact});
  const bool is_reached = query.task == Task::map
                              ? reaches_energy(automatic.energy, best.energy)
                              : automatic.status == Status::exact &&
                                    std::abs(automatic.marginal_checksum - best.marginal_checksum) <=
                                        1e-6 * best.marginal_checksum;
  const double seconds = std::min(automatic.target_seconds, automatic.cpu_seconds);
  return fmt::format(
      R"({}, "best_status": "{}", "best_seconds": {}, "best_mb": {}, "best_energy": "{:.9g}", "seconds": {}, )"
      R"("total_seconds": {}, "mb": {}, "energy": "{:.9g}", "status": "{}", "solver": "{}")",
      members, to_string(best.status), best.get_solution_seconds(), best.peak_mb, best.energy,
      is_reached ? fmt::format("{}", seconds) : "null", automatic.cpu_seconds, automatic.peak_mb,
      automatic.energy, to_string(automatic.status), automatic.solver.data());
}

// Returns a JSON string for each solver that exceeds a limit. A rejection must keep the limits too.
std::vector<std::string> find_limit_violations(const Model& model, const Query& query) {
  std::vector<std::string> violations;
  for (const SolverEntry& entry : builtin_solvers().solvers()) {
    const Job job{
        model,
        query,
        entry.name,
        2 * time_limit_seconds,
        {.time_limit = time_limit_seconds, .memory_limit = memory_limit_mb * megabyte, .threads = 1}};
    const Measurement run = measure_once(job);
    if (run.outcome == Outcome::crashed) violations.push_back(fmt::format(R"("{} crashed")", entry.name));
    if (run.wall_seconds > time_limit_seconds + time_limit_tolerance_seconds)
      violations.push_back(fmt::format(R"json("{} {}{:.3f} s (CPU {:.3f} s)")json", entry.name,
                                       run.outcome == Outcome::killed ? "killed at " : "", run.wall_seconds,
                                       run.cpu_seconds));
    if (run.peak_mb > memory_limit_mb)
      violations.push_back(fmt::format(R"("{} {:.0f} MB")", entry.name, run.peak_mb));
  }
  return violations;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const bool is_file = arguments.at(3).contains('.');
  const Model model = is_file ? read_model(arguments[3])
                              : bench::ModelGenerator::make(arguments[3], std::stol(arguments.at(4)));
  Query query{.task = arguments[1] == "map" ? Task::map : Task::marginals};
  if (is_file && argc > 4) query.evidence = read_evidence(arguments[4], model);
  builtin_solvers();
  malloc_trim(0);
  fmt::print("{{{}, \"violations\": [{}]}}\n",
             compare_with_named_solvers(model, query, std::stod(arguments[2])),
             fmt::join(find_limit_violations(model, query), ", "));
}
