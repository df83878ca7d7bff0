#!/usr/bin/env bash
# tests/released.sh [BUILD_DIRECTORY]: compiles the examples of the last release, unchanged, against an installation of
# this tree, and runs them. The targets factorloom and factorloom_testing must be built.
set -euo pipefail
cd "$(dirname "$0")/.."
release=e24ab3f
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT

cmake --install "${1:-build}" --prefix "$work_directory/prefix" >/dev/null
git archive $release docs/examples docs/solvers.md | tar -x -C "$work_directory"
cd "$work_directory"

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 4.4)
project(released_examples LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(factorloom REQUIRED COMPONENTS solvers io cli testing models)
find_package(Eigen3 REQUIRED NO_MODULE)
add_library(factorloom_everything INTERFACE)
target_link_libraries(factorloom_everything INTERFACE factorloom::solvers factorloom::models factorloom::io factorloom::cli
                                                      factorloom::toolkit factorloom::image factorloom::flow)
enable_testing()
add_subdirectory(docs/examples)

target_precompile_headers(example_first_model PRIVATE <factorloom/model.hpp>)
get_directory_property(examples DIRECTORY docs/examples BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM examples example_first_model)
foreach(example IN LISTS examples)
  target_precompile_headers(${example} REUSE_FROM example_first_model)
endforeach()
END
cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$PWD/prefix" -DCMAKE_CXX_FLAGS="-O1 -DNDEBUG"
ninja -C build -j "${JOBS:-$(nproc)}" --quiet

# solver_table compares the registry's help texts with docs/solvers.md. Those texts may change, so the page is generated
# again. Every released solver must remain.
list_solvers() { grep -o '^| `[a-z_]*` |' docs/solvers.md | sort -u; }
list_solvers >released_solvers
build/docs/examples/example_solver_table >docs/solvers.md
if list_solvers | comm -13 - released_solvers | grep .; then
  echo "these solvers of release $release are missing" >&2
  exit 1
fi

ctest --test-dir build --output-on-failure -j "${JOBS:-$(nproc)}"
prefix/bin/factorloom agree 2 3 9 --plugin build/docs/examples/plugin/libspread.so
