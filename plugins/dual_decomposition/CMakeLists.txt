factorloom_plugin(dual_decomposition PRIVATE factorloom::factors factorloom::flow factorloom::simd factorloom::graph_cut
                                             factorloom::matching factorloom::search factorloom::tree_bp factorloom::trws)
