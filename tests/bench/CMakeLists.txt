# Each file is one program that the cases in cases/ run.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE factorloom_everything)
  factorloom_precompile(bench_${name})
endforeach()
target_link_libraries(bench_sweep PRIVATE factorloom::simd)

# LEMON needs C++17.
add_executable(bench_lemon_assignment peers/lemon_assignment.cpp)
set_target_properties(bench_lemon_assignment PROPERTIES CXX_STANDARD 17)
target_compile_options(bench_lemon_assignment PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_link_libraries(bench_lemon_assignment PRIVATE fmt::fmt ${LEMON_LIBRARY})

find_package(PkgConfig REQUIRED)
pkg_check_modules(maxflow REQUIRED IMPORTED_TARGET maxflow)
add_executable(bench_maxflow peers/maxflow.cpp)
target_link_libraries(bench_maxflow PRIVATE factorloom::io PkgConfig::maxflow)
