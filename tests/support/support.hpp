// Shared test utilities: input paths, temporary files, running the program, and checking errors.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <string_view>

#include "factorloom/error.hpp"

/// Returns a path below $FACTORLOOM_DATA. If that is not a directory, the test program exits as skipped.
std::string get_data_path(std::string_view relative);
/// Returns a path in tests/cases.
std::string get_case_path(std::string_view name);
/// Returns a path in a temporary directory that is removed after the tests.
std::string get_scratch_path(std::string_view name);
/// Writes a file in that directory and returns its path.
std::string write_scratch_file(std::string_view name, std::string_view contents);

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};
/// Runs the factorloom executable through the shell. `wrapper` is a command prefix such as "timeout 1".
Outcome run_factorloom(std::string_view arguments, std::string_view wrapper = "");

/// Checks that the statement throws `factorloom::Error` with a message that contains `substring`.
#define CHECK_FAILS(substring, ...) \
  CHECK_THROWS_WITH_AS([&] { __VA_ARGS__; }(), doctest::Contains(substring), factorloom::Error)
