factorloom_collection(models)

# The program. Its main is generated, so that lib/cli names no solver and no model.
file(CONFIGURE OUTPUT main.cpp CONTENT [[
#include "factorloom/cli/main.hpp"
namespace factorloom {
void register_solvers(Registry&);
void register_models(Registry&);
}
int main(int argc, char** argv) {
  factorloom::Registry registry;
  factorloom::register_solvers(registry);
  factorloom::register_models(registry);
  return factorloom::cli::run(registry, argc, argv);
}
]])
add_executable(factorloom ${CMAKE_CURRENT_BINARY_DIR}/main.cpp)
target_link_libraries(factorloom PRIVATE factorloom::cli factorloom::solvers factorloom::models)
# Outside plugins then share the program's thread limit and Ctrl-C handling.
set_target_properties(factorloom PROPERTIES ENABLE_EXPORTS ON)
factorloom_precompile(factorloom)
# Debian 12 lacks the libstdc++ of GCC 16. The static copy is hidden, because oneTBB, fmt and plugins load the
# shared one. libgcc_s stays shared, since all of them must use one unwinder. The sanitizers must intercept
# operator new, so they need the shared libstdc++.
if(NOT BUILD_SHARED_LIBS AND NOT FACTORLOOM_SANITIZE)
  target_link_options(factorloom PRIVATE -static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
endif()
install(TARGETS factorloom)
