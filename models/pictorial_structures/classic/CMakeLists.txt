# factorloom::parts_structure validates, reads and learns structures. factorloom::parts adds matching and discovery.
factorloom_library(parts_structure DIRECTORY structure PUBLIC factorloom::core factorloom::io
                   PRIVATE factorloom::graph Boost::headers Eigen3::Eigen)
factorloom_optimize_for_build_time(factorloom_parts_structure)
factorloom_library(parts PUBLIC factorloom::parts_structure factorloom::image
                   PRIVATE factorloom::best_pairs factorloom::factors factorloom::toolkit factorloom::tree_bp)
