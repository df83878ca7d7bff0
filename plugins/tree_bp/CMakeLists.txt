factorloom_plugin(tree_bp PRIVATE factorloom::elimination)
