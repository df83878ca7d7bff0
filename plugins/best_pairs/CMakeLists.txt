factorloom_library(best_pairs PUBLIC factorloom::core PRIVATE factorloom::toolkit)
# It registers no solver, but factorloom::solvers includes it.
set_property(DIRECTORY .. APPEND PROPERTY FACTORLOOM_PLUGIN_TARGETS factorloom::best_pairs)
