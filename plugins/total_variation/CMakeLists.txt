factorloom_plugin(total_variation PRIVATE factorloom::factors factorloom::graph_cut)
