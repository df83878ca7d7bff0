factorloom_library(search PUBLIC factorloom::toolkit)
