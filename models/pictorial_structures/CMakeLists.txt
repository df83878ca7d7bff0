add_subdirectory(classic)
factorloom_library(pictorial_structures
                   PUBLIC factorloom::factors factorloom::learning factorloom::parts factorloom::pose_core
                   PRIVATE factorloom::toolkit factorloom::tree_bp)
factorloom_commands(pictorial_structures PUBLIC factorloom::pose)
factorloom_optimize_for_build_time(factorloom_pictorial_structures_commands)

include(../pose/embed.cmake)
foreach(name pictorial poselet)
  factorloom_embed(factorloom_pictorial_structures_commands ${name}_weights weights/${name}.weights)
endforeach()
