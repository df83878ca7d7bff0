#include "factorloom/assignment/messages.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "residual.hpp"
#include "scan.hpp"

namespace factorloom {
namespace assignment {
namespace {

Assignment transpose_assignment(const Assignment& assignment) {
  Assignment result{.column_of_row = std::vector<int>(assignment.column_duals.size(), -1),
                    .row_duals = assignment.column_duals,
                    .column_duals = assignment.row_duals};
  for (int row = 0; row < std::ssize(assignment.column_of_row); ++row) {
    if (assignment.column_of_row[row] >= 0) result.column_of_row[assignment.column_of_row[row]] = row;
  }
  return result;
}

// If a row takes another column, an alternating path must lead from that column back to the one that the row
// released. In the residual graph of the transposed problem, all those paths start at one node.
class MinMessages {
 public:
  MinMessages(const AssignmentProblem& problem, const Assignment& optimum, AssignmentMessages& messages)
      : problem_(problem),
        optimum_(optimum),
        messages_(messages),
        transposed_(problem),
        transposed_optimum_(transpose_assignment(optimum)),
        graph_(transposed_.problem(), transposed_optimum_) {}

  void compute_row(int row) {
    graph_.search(get_source(row), infinity, false);
    write_row(row, [&](int node) { return graph_.distance(node); });
  }

  void compute_all_rows(WorkCounter& counter) {
    const double node_count = std::min(problem_.rows, problem_.columns);
    // A step of vectorized Floyd-Warshall costs about a twentieth of relaxing an arc.
    const bool is_dense_graph = node_count * node_count < 20.0 * problem_.costs.size() + 300 * node_count;
    is_dense_graph ? run_floyd_warshall(counter) : run_dijkstra(counter);
  }

 private:
  int get_source(int row) const { return graph_.get_row_node(optimum_.column_of_row[row]); }

  template <class Distance>
  void write_row(int row, const Distance& distance) {
    const double row_offset = optimum_.cost - optimum_.row_duals[row];
    messages_.unmatched[row] = row_offset + distance(graph_.hub());
    problem_.for_each_entry(row, [&](Index entry, int column) {
      messages_.entries[entry] =
          row_offset - optimum_.column_duals[column] + distance(graph_.get_row_node(column));
    });
  }

  void run_dijkstra(WorkCounter& counter) {
    graph_.search(graph_.hub(), infinity, false);
    for (int row = 0; row < problem_.rows; ++row) {
      if (get_source(row) == graph_.hub()) write_row(row, [&](int node) { return graph_.distance(node); });
    }
    for (int row = 0; row < problem_.rows && !counter.must_stop(1.0 * row / problem_.rows); ++row) {
      if (get_source(row) != graph_.hub()) compute_row(row);
      counter.count_work(std::ssize(problem_.costs));
    }
  }

  void run_floyd_warshall(WorkCounter& counter) {
    std::vector<Index> matrix_index(graph_.hub() + 1, -1);
    Index size = 0;
    for (int node = 0; node <= graph_.hub(); ++node) {
      if (node == graph_.hub() || graph_.get_row_node(node) == node) matrix_index[node] = size++;
    }
    const Index width = (size + 7) / 8 * 8;
    Buffer<double> distances(size * width, infinity);
    for (int node = 0; node <= graph_.hub(); ++node) {
      if (matrix_index[node] < 0) continue;
      double* from = &distances[matrix_index[node] * width];
      from[matrix_index[node]] = 0;
      graph_.for_each_arc(node, [&](int head, double length) {
        from[matrix_index[head]] = std::min(from[matrix_index[head]], length);
      });
    }

    // Pivots come in batches, so that each row of a large matrix is fetched once for many of them.
    constexpr Index batch_size = 16;
    const auto pivot = [&](Index from, Index via) {
      const double length = distances[from * width + via];
      if (length < infinity)
        update_column_minima({&distances[via * width], static_cast<std::size_t>(width)}, length,
                             &distances[from * width]);
    };
    for (Index first = 0; first < size; first += batch_size) {
      if (counter.must_stop(1.0 * first / size)) return;
      const Index last = std::min(first + batch_size, size);
      for (Index via = first; via < last; ++via) {
        for (Index from = first; from < last; ++from) pivot(from, via);
      }
      parallel_for(size, 1 + (Index{1} << 16) / width, [&](Index begin, Index end) {
        for (Index from = begin; from < end; ++from) {
          for (Index via = first; via < last && (from < first || from >= last); ++via) pivot(from, via);
        }
      });
      counter.count_work(size * width);
    }
    for (int row = 0; row < problem_.rows; ++row) {
      write_row(row, [&](int node) {
        return distances[matrix_index[get_source(row)] * width + matrix_index[node]];
      });
    }
  }

  const AssignmentProblem& problem_;
  const Assignment& optimum_;
  AssignmentMessages& messages_;
  TransposedProblem transposed_;
  Assignment transposed_optimum_;
  ResidualGraph graph_;
};

// A row's messages exclude its costs, so they can be finite although the problem is infeasible.
void compute_infeasible_messages(const AssignmentProblem& problem, AssignmentMessages& messages,
                                 WorkCounter& counter) {
  EditableProblem edited(problem);
  for (int row = 0; row < problem.rows && !counter.must_stop(1.0 * row / problem.rows); ++row) {
    edited.set_choice(row, -1, 0);
    edited.set_other_choices(row, -1, 0);
    const Assignment optimum = solve_assignment(edited.problem());
    if (optimum.cost < infinity) MinMessages(edited.problem(), optimum, messages).compute_row(row);
    edited.restore(row);
    counter.count_work(std::ssize(problem.costs));
  }
}

}  // namespace
}  // namespace assignment

std::optional<AssignmentMessages> min_messages(const SolvedProblem& solved, const Interrupt& interrupt) {
  const AssignmentProblem& problem = solved.problem();
  const Assignment& optimum = solved.optimum();
  if (optimum.outcome == Assignment::Outcome::interrupted) return std::nullopt;
  AssignmentMessages messages(problem);
  WorkCounter counter = interrupt.make_counter();
  if (optimum.outcome == Assignment::Outcome::infeasible) {
    assignment::compute_infeasible_messages(problem, messages, counter);
  } else {
    assignment::MinMessages(problem, optimum, messages).compute_all_rows(counter);
  }
  if (counter.is_stopped()) return std::nullopt;
  return messages;
}

}  // namespace factorloom
