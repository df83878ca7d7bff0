// The schedule by which the messages of a clique tree are computed and freed.
#pragma once

#include "factorloom/elimination/clique_tree.hpp"

namespace factorloom {

struct EliminationStep {
  enum Kind : std::uint8_t {
    send,     ///< compute or recompute the clique's message to its parent
    release,  ///< free that message
    reply,    ///< given the parent's reply, replace the children's messages by replies
  };
  Kind kind = send;
  int clique = 0;
};

/// Every clique sends once, in order, before any replies or sends again.
using EliminationSteps = std::vector<EliminationStep>;

/// Returns the schedule that computes each message once.
EliminationSteps make_single_pass_steps(const CliqueTree& tree, Task task);

/// Returns a schedule for log Z or marginals that stores at most `max_entries` message entries at one time,
/// or nothing if there is none. For marginals it keeps checkpoints and recomputes the other messages
/// (Griewank 1992). The tree should be in the order of `get_depth_first_order`.
std::optional<EliminationSteps> make_checkpointed_steps(const CliqueTree& tree, Task task,
                                                        double max_entries);

/// Returns estimated nanoseconds.
double estimate_step_work(const CliqueTree& tree, const EliminationSteps& steps);

/// Returns a permutation of `originals` with the same cliques, in which few messages are live at one time.
std::vector<Variable> get_depth_first_order(const CliqueTree& tree);

}  // namespace factorloom
