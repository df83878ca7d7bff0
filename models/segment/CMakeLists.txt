factorloom_library(segment PUBLIC factorloom::image PRIVATE factorloom::factors factorloom::limits factorloom::simd Eigen3::Eigen)
factorloom_commands(segment PRIVATE factorloom::io factorloom::limits)
factorloom_optimize_for_build_time(factorloom_segment_commands)
