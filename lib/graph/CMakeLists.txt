factorloom_library(graph PUBLIC factorloom::core PRIVATE Boost::headers)
