factorloom_plugin(icm PRIVATE factorloom::search)
