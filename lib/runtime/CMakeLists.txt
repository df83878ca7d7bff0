# parallel.hpp and random.hpp have the include paths that the manual's examples use.
factorloom_library(runtime PRIVATE TBB::tbb)
