factorloom_library(stereo PUBLIC factorloom::image PRIVATE factorloom::grid factorloom::simd)
factorloom_commands(stereo PRIVATE factorloom::io factorloom::limits)
factorloom_optimize_for_build_time(factorloom_stereo_commands)
