factorloom_library(fields_of_parts PUBLIC factorloom::factors factorloom::mean_field factorloom::pictorial_structures
                   PRIVATE factorloom::toolkit factorloom::tree_bp)
factorloom_commands(fields_of_parts PUBLIC factorloom::pose)
factorloom_optimize_for_build_time(factorloom_fields_of_parts_commands)

include(../pose/embed.cmake)
factorloom_embed(factorloom_fields_of_parts_commands fields_of_parts_weights weights/fields-of-parts.weights)
