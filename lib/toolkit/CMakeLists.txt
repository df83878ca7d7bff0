factorloom_library(toolkit PUBLIC factorloom::core factorloom::factors factorloom::graph PRIVATE factorloom::simd Boost::headers)
