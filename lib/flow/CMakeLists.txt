factorloom_library(flow PUBLIC factorloom::core factorloom::graph PRIVATE factorloom::simd)
