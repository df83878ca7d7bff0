find_package(pugixml 1.11 REQUIRED)
factorloom_library(cli PUBLIC factorloom::core PRIVATE factorloom::io factorloom::toolkit pugixml::pugixml)
factorloom_optimize_for_build_time(factorloom_cli)
target_compile_definitions(factorloom_cli PRIVATE FACTORLOOM_VERSION="${PROJECT_VERSION}")
