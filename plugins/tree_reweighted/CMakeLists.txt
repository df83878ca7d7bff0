factorloom_plugin(tree_reweighted PRIVATE factorloom::elimination factorloom::tree_bp)
