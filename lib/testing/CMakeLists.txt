factorloom_library(testing PUBLIC factorloom::core factorloom::factors doctest::doctest PRIVATE factorloom::toolkit)
target_compile_options(factorloom_testing PRIVATE $<$<CONFIG:Release>:-O2>)
