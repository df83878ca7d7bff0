find_package(nlohmann_json 3 REQUIRED)

# Everything a test, benchmark or example may use.
add_library(factorloom_everything INTERFACE)
target_link_libraries(factorloom_everything INTERFACE factorloom::solvers factorloom::models factorloom::io factorloom::cli
                                                      factorloom::analysis factorloom::search factorloom::image factorloom::flow)

add_library(test_main OBJECT support/main.cpp)
factorloom_precompile(test_main)
target_include_directories(test_main PUBLIC support)
target_link_libraries(test_main PUBLIC factorloom_everything factorloom::testing factorloom::simd Boost::headers
                                       Eigen3::Eigen nlohmann_json::nlohmann_json)
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_definitions(test_main PRIVATE FACTORLOOM_PROGRAM="$<TARGET_FILE:factorloom>"
                                             FACTORLOOM_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")

# Each file of these directories is one test program, labelled with its directory.
foreach(directory unit cross_model data manual)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  add_custom_target(${directory}_tests)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${directory}_${name} ${source})
    target_link_libraries(${directory}_${name} PRIVATE test_main)
    factorloom_precompile(${directory}_${name})
    add_dependencies(${directory}_tests ${directory}_${name})
    add_test(NAME ${directory}_${name} COMMAND ${directory}_${name})
    set_tests_properties(${directory}_${name} PROPERTIES LABELS ${directory} SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

# The longest tests start first, so that none runs alone at the end.
set_tests_properties(cross_model_solvers unit_dual_decomposition unit_threads data_image_models PROPERTIES COST 100)

target_link_libraries(unit_threads PRIVATE TBB::tbb)
target_link_libraries(unit_bounds PRIVATE factorloom::elimination)
target_compile_definitions(unit_command_line PRIVATE EXAMPLE_PLUGIN="$<TARGET_FILE:spread>")
add_dependencies(unit_command_line factorloom spread)
target_compile_definitions(manual_pages PRIVATE PROGRAM_FOLDER="$<TARGET_FILE_DIR:factorloom>")
add_dependencies(manual_pages factorloom)

option(FACTORLOOM_FUZZ "Build the libFuzzer program, which needs Clang" OFF)
if(FACTORLOOM_FUZZ)
  add_subdirectory(fuzz)
endif()

if(FACTORLOOM_BENCH)
  add_subdirectory(bench)
endif()
