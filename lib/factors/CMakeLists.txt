factorloom_library(factors PUBLIC factorloom::core factorloom::assignment)
# The vectorized loops are in lib/kernels, so the cloning and unrolling of -O3 only add compile time here.
target_compile_options(factorloom_factors PRIVATE $<$<CONFIG:Release>:-O2>)
