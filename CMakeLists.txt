cmake_minimum_required(VERSION 4.4)
project(factorloom VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "MAP and marginal inference in discrete factor graphs")

if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}; "
                      "factorloom requires GCC 16 or Clang 22. Set CXX and use a new build directory.")
endif()

option(FACTORLOOM_MODELS "Build the model plugins and the program, which need the image libraries" ON)
option(FACTORLOOM_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(FACTORLOOM_BENCH "Build the benchmark programs, which need the peers" OFF)
option(FACTORLOOM_WERROR "Treat warnings as errors" OFF)
option(FACTORLOOM_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
include(GNUInstallDirs)

# To rewrite an RPATH on installation, CMake pads it with empty entries, which the loader reads as the current
# directory. The build tree therefore has the layout and the RPATH of the installation.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(BUILD_SHARED_LIBS)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
  set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-math-errno
                    -fno-semantic-interposition $<$<BOOL:${FACTORLOOM_WERROR}>:-Werror>)
if(FACTORLOOM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Boost 1.74 REQUIRED CONFIG)
find_package(doctest 2.4 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(TBB REQUIRED)

# Every target reuses one precompiled header. Source files still include what they use: the lint preset compiles
# without it. <chrono>, <filesystem>, <thread> and the streams are left out. They include <format>, whose templates
# GCC instantiates again in every translation unit, for over a second.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON) # Clang rejects it in a target with another optimization level
endif()
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(factorloom_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(factorloom_precompiled PRIVATE fmt::fmt)
target_precompile_headers(factorloom_precompiled PRIVATE
  <fmt/core.h> <algorithm> <array> <atomic> <bit> <charconv> <cmath> <cstring> <deque> <functional> <map> <memory>
  <mutex> <numbers> <numeric> <optional> <queue> <ranges> <set> <span> <string> <typeindex> <unordered_map>
  <utility> <variant> <vector>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_precompile_headers(factorloom_precompiled PRIVATE <immintrin.h>)
endif()
function(factorloom_precompile target)
  target_precompile_headers(${target} REUSE_FROM factorloom_precompiled)
  # CMake would compile a program with -fPIE, which does not match the header's -fPIC.
  target_compile_options(${target} PRIVATE -fPIC)
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# For targets or source files whose speed does not matter, such as commands: -O1 in the optimized build types.
function(factorloom_optimize_for_build_time)
  set(option -O1)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # -O2 and -O3 imply these, and the precompiled header requires equal target options.
    list(APPEND option -munroll-only-small-loops -mvzeroupper)
  endif()
  set(option "$<$<CONFIG:Release,RelWithDebInfo>:${option}>")
  foreach(item IN LISTS ARGN)
    if(TARGET ${item})
      target_compile_options(${item} PRIVATE "${option}")
    else()
      set_source_files_properties(${item} PROPERTIES COMPILE_OPTIONS "${option}")
    endif()
  endforeach()
endfunction()

# Offers the target factorloom_NAME as factorloom::NAME, here and in the installed package. Its
# component follows from the directory.
function(factorloom_export name)
  file(RELATIVE_PATH directory ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(component solvers)
  if(directory MATCHES "^(models)|^lib/(io|cli|testing)")
    set(component ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
  endif()
  add_library(factorloom::${name} ALIAS factorloom_${name})
  set_target_properties(factorloom_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS factorloom_${name} EXPORT factorloom_${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  set_property(GLOBAL APPEND PROPERTY FACTORLOOM_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/include)
endfunction()

# Makes the current directory the library factorloom::NAME. Only include/ is visible to other directories.
# DIRECTORY takes the sources from a subdirectory instead.
function(factorloom_library name)
  cmake_parse_arguments(ARG "" "DIRECTORY" "PUBLIC;PRIVATE" ${ARGN})
  cmake_path(APPEND ARG_DIRECTORY *.cpp OUTPUT_VARIABLE pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_library(factorloom_${name} ${sources})
  factorloom_export(${name})
  target_compile_features(factorloom_${name} PUBLIC cxx_std_23)
  factorloom_precompile(factorloom_${name})
  target_include_directories(factorloom_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE .)
  # Users of the installed package do not need the header-only libraries.
  list(TRANSFORM ARG_PRIVATE REPLACE "^(Boost|Eigen3)::.+" "$<BUILD_INTERFACE:\\0>")
  target_link_libraries(factorloom_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  # A file of vector code includes itself once for each SIMD target, so a unity build must leave it alone.
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes_itself REGEX "hwy/foreach_target.h")
    if(includes_itself)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

# A library that defines `void register_NAME(Registry&)`, which the enclosing collection calls.
function(factorloom_plugin name)
  factorloom_library(${name} ${ARGN})
  target_link_libraries(factorloom_${name} PUBLIC factorloom::core PRIVATE factorloom::toolkit factorloom::analysis)
  set_property(DIRECTORY .. APPEND PROPERTY FACTORLOOM_PLUGINS ${name})
  set_property(DIRECTORY .. APPEND PROPERTY FACTORLOOM_PLUGIN_TARGETS factorloom::${name})
endfunction()

# The commands of the model plugin NAME: the sources in commands/, which define `void register_NAME(Registry&)`.
# They are the library factorloom::NAME_commands, so that factorloom::NAME does not link the command line.
function(factorloom_commands name)
  factorloom_library(${name}_commands DIRECTORY commands ${ARGN})
  target_link_libraries(factorloom_${name}_commands PUBLIC factorloom::core PRIVATE factorloom::cli)
  if(TARGET factorloom_${name})
    target_link_libraries(factorloom_${name}_commands PUBLIC factorloom::${name})
  endif()
  set_property(DIRECTORY .. APPEND PROPERTY FACTORLOOM_PLUGINS ${name})
  set_property(DIRECTORY .. APPEND PROPERTY FACTORLOOM_PLUGIN_TARGETS factorloom::${name}_commands)
endfunction()

# Makes the library factorloom::NAME of every directory below the current one, with a generated
# `void register_NAME(Registry&)` that registers those that are plugins.
function(factorloom_collection name)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH directory)
    add_subdirectory(${directory})
  endforeach()
  get_directory_property(plugins FACTORLOOM_PLUGINS)
  list(TRANSFORM plugins REPLACE ".+" "void register_\\0(Registry&)" OUTPUT_VARIABLE declarations)
  list(TRANSFORM plugins REPLACE ".+" "  register_\\0(registry)" OUTPUT_VARIABLE calls)
  list(JOIN declarations ";\n" declarations)
  list(JOIN calls ";\n" calls)
  file(CONFIGURE OUTPUT register_${name}.cpp CONTENT [=[
namespace factorloom {
class Registry;
${declarations};
void register_${name}([[maybe_unused]] Registry& registry) {
${calls};
}
}
]=])
  get_directory_property(plugins FACTORLOOM_PLUGIN_TARGETS)
  add_library(factorloom_${name} ${CMAKE_CURRENT_BINARY_DIR}/register_${name}.cpp)
  factorloom_export(${name})
  factorloom_precompile(factorloom_${name})
  target_link_libraries(factorloom_${name} PUBLIC factorloom::core ${plugins})
endfunction()

add_subdirectory(lib)
add_subdirectory(plugins)
if(FACTORLOOM_MODELS)
  add_subdirectory(models)
endif()
include(lib/package.cmake)

if(FACTORLOOM_TESTS AND FACTORLOOM_MODELS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(docs/examples)
endif()
