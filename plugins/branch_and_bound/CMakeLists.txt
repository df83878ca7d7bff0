factorloom_plugin(branch_and_bound PRIVATE factorloom::elimination factorloom::search factorloom::simd)
