factorloom_plugin(loopy_bp PRIVATE factorloom::elimination factorloom::simd)
