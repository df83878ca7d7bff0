// Runs the tests. FACTORLOOM_TEST_TARGETS=all repeats them on every SIMD target that the machine has.
#define DOCTEST_CONFIG_IMPLEMENT
#include <hwy/targets.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "factorloom/io/file.hpp"
#include "support.hpp"

namespace {

std::filesystem::path get_scratch_directory() {
  return std::filesystem::temp_directory_path() / fmt::format("factorloom-test-{}", getpid());
}

}  // namespace

std::string get_data_path(std::string_view relative) {
  const char* root = std::getenv("FACTORLOOM_DATA");
  if (root == nullptr || !std::filesystem::is_directory(root)) {
    fmt::print("skipped: FACTORLOOM_DATA is not a directory\n");
    std::fflush(stdout);
    std::_Exit(77);
  }
  return fmt::format("{}/{}", root, relative);
}

std::string get_case_path(std::string_view name) { return fmt::format("{}/{}", FACTORLOOM_CASES, name); }

std::string get_scratch_path(std::string_view name) {
  std::filesystem::create_directories(get_scratch_directory());
  return get_scratch_directory() / name;
}

std::string write_scratch_file(std::string_view name, std::string_view contents) {
  std::string path = get_scratch_path(name);
  factorloom::write_file(path, contents);
  return path;
}

Outcome run_factorloom(std::string_view arguments, std::string_view wrapper) {
  const std::string output = get_scratch_path("stdout");
  const std::string errors = get_scratch_path("stderr");
  const int status = std::system(
      fmt::format("{} '{}' {} >'{}' 2>'{}'", wrapper, FACTORLOOM_PROGRAM, arguments, output, errors).c_str());
  return {WEXITSTATUS(status), factorloom::read_file(output), factorloom::read_file(errors)};
}

int main(int argc, char** argv) {
  auto targets = hwy::SupportedAndGeneratedTargets();
  const char* requested = std::getenv("FACTORLOOM_TEST_TARGETS");
  if (requested == nullptr || std::string_view(requested) != "all") targets.resize(1);
  int status = 0;
  for (const auto target : targets) {
    fmt::print("SIMD target {}\n", hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    status |= doctest::Context(argc, argv).run();
    std::filesystem::remove_all(get_scratch_directory());
  }
  return status;
}
