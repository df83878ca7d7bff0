factorloom_commands(match PRIVATE factorloom::io factorloom::limits factorloom::matching)
