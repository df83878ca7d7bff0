# A standalone project: copy this directory anywhere, and build it against an installed factorloom.
cmake_minimum_required(VERSION 4.4)
project(spread LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(factorloom REQUIRED COMPONENTS solvers cli testing)
endif()

add_library(spread MODULE plugin.cpp)
target_link_libraries(spread PRIVATE factorloom::solvers factorloom::cli)

enable_testing()
add_executable(spread_test test.cpp)
target_link_libraries(spread_test PRIVATE factorloom::solvers factorloom::testing)
add_test(NAME example_plugin COMMAND spread_test)
