factorloom_library(grid PUBLIC factorloom::factors)
factorloom_commands(grid PRIVATE factorloom::image factorloom::io factorloom::limits)
