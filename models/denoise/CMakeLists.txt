factorloom_library(denoise PUBLIC factorloom::image factorloom::factors
                   PRIVATE factorloom::grid factorloom::limits factorloom::total_variation)
factorloom_commands(denoise PRIVATE factorloom::grid factorloom::io factorloom::limits)
factorloom_optimize_for_build_time(factorloom_denoise_commands)
