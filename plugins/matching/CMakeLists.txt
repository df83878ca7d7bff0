# LEMON 1.3.1 does not compile as C++20 or later, and its shared library would pull in GLPK, which is under the GPL.
find_package(lemon REQUIRED)
add_library(factorloom_lemon lemon/algorithms.cpp)
factorloom_export(lemon)
set_target_properties(factorloom_lemon PROPERTIES CXX_STANDARD 17)
target_compile_options(factorloom_lemon PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
                                                $<$<CONFIG:Release>:-O2>)
target_link_libraries(factorloom_lemon PRIVATE ${LEMON_LIBRARY})

factorloom_plugin(matching PUBLIC factorloom::factors PRIVATE factorloom_lemon)
