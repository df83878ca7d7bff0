factorloom_library(limits PUBLIC factorloom::core)
