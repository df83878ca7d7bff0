find_package(ZLIB REQUIRED)
# factorloom::pose_core has everything that model builders use. factorloom::pose adds `add_model` and the commands.
factorloom_library(pose_core PUBLIC factorloom::image factorloom::io PRIVATE factorloom::simd ZLIB::ZLIB)
factorloom_library(pose DIRECTORY commands PUBLIC factorloom::pose_core PRIVATE factorloom::cli ZLIB::ZLIB)
factorloom_optimize_for_build_time(factorloom_pose)
