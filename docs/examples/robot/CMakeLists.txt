# A standalone project: copy this directory anywhere.
cmake_minimum_required(VERSION 4.4)
project(robot LANGUAGES CXX)

if(FACTORLOOM_URL)
  include(FetchContent)
  set(FACTORLOOM_MODELS OFF)  # no image models, so no image libraries
  FetchContent_Declare(factorloom GIT_REPOSITORY ${FACTORLOOM_URL} GIT_TAG main)
  FetchContent_MakeAvailable(factorloom)
else()
  find_package(factorloom REQUIRED)  # an installed copy
endif()

add_executable(robot robot.cpp)
target_link_libraries(robot PRIVATE factorloom::solvers)
