factorloom_library(analysis PUBLIC factorloom::toolkit)
