factorloom_library(densecrf PUBLIC factorloom::image factorloom::mean_field PRIVATE factorloom::factors)
factorloom_commands(densecrf PRIVATE factorloom::io factorloom::limits)
