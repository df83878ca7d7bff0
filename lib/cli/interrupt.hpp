#pragma once

#include <atomic>
#include <csignal>

namespace factorloom::cli {

/// A scoped SIGINT handler: the first signal sets `cancelled`, and the second terminates the process.
class CancelOnInterrupt {
 public:
  static inline std::atomic<bool> cancelled = false;

  CancelOnInterrupt() {
    struct sigaction action{};
    action.sa_handler = [](int) { cancelled = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, &previous_);
  }
  ~CancelOnInterrupt() { sigaction(SIGINT, &previous_, nullptr); }

 private:
  struct sigaction previous_{};
};

}  // namespace factorloom::cli
