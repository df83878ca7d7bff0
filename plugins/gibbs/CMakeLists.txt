factorloom_plugin(gibbs PRIVATE factorloom::search)
