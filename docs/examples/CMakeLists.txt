# Each file is one program, which fails if its result is wrong.
file(GLOB sources CONFIGURE_DEPENDS *.cpp robot/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE factorloom_everything Eigen3::Eigen)
  factorloom_precompile(example_${name})
  add_test(NAME example_${name} COMMAND example_${name})
  set_tests_properties(example_${name} PROPERTIES LABELS example)
endforeach()

set_tests_properties(example_first_model PROPERTIES PASS_REGULAR_EXPRESSION "0.667, exact")

add_subdirectory(plugin)
