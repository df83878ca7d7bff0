#include "initial_star.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/kernels/parallel.hpp"

namespace factorloom::parts {
namespace {

// The mean offset of one candidate from the center.
struct StarEdge {
  Index candidate = 0;
  double x = 0;
  double y = 0;
  double support = 0;  // the scores of both, summed over the peaks with this offset
};

// Hough voting for offsets on a coarse grid. A vote counts in 3 by 3 bins, so that no cluster is split.
class OffsetVotes {
 public:
  OffsetVotes(const std::vector<PeaksByImage>& candidates, Index template_size)
      : candidates_(candidates), size_(template_size), bin_size_(std::max<Index>(1, template_size / 3)) {
    for (const PeaksByImage& sightings : candidates) {
      for (const std::vector<Peak>& peaks : sightings) {
        for (const Peak& peak : peaks) max_coordinate_ = std::max({max_coordinate_, peak.x, peak.y});
      }
    }
    side_ = 2 * max_coordinate_ / bin_size_ + 3;
    votes_.resize(side_ * side_);
  }

  StarEdge find_best_offset(Index center, Index candidate) {
    std::vector<Index> touched;
    for (Index image = 0; image < std::ssize(candidates_[center]); ++image) {
      for (const Peak& from : candidates_[center][image]) {
        for (const Peak& to : candidates_[candidate][image]) {
          if (templates_overlap(static_cast<double>(to.x - from.x), static_cast<double>(to.y - from.y)))
            continue;
          const Index corner = (to.y - from.y + max_coordinate_) / bin_size_ * side_ +
                               (to.x - from.x + max_coordinate_) / bin_size_;
          for (Index i = 0; i < 9; ++i) {
            Bin& bin = votes_[corner + i / 3 * side_ + i % 3];
            if (bin.count++ == 0) touched.push_back(&bin - votes_.data());
            bin.support += from.score + to.score;
            bin.x += to.x - from.x;
            bin.y += to.y - from.y;
          }
        }
      }
    }
    StarEdge best{candidate};
    for (const Index at : touched) {
      const Bin bin = std::exchange(votes_[at], {});
      const auto count = static_cast<double>(bin.count);
      if (bin.count > 1 && bin.support > best.support)
        best = {candidate, static_cast<double>(bin.x) / count, static_cast<double>(bin.y) / count,
                bin.support};
    }
    return best;
  }

  /// Returns true if two templates at the offset (x, y) overlap.
  bool templates_overlap(double x, double y) const {
    return std::max(std::abs(x), std::abs(y)) < static_cast<double>(size_);
  }

 private:
  struct Bin {
    Index count = 0;
    Index x = 0;
    Index y = 0;
    double support = 0;
  };

  const std::vector<PeaksByImage>& candidates_;
  Index size_;
  Index bin_size_;
  Index max_coordinate_ = 0;
  Index side_;
  std::vector<Bin> votes_;
};

std::vector<StarEdge> select_edges(const std::vector<PeaksByImage>& candidates, Index center, Index count,
                                   Index template_size) {
  OffsetVotes votes(candidates, template_size);
  std::vector<StarEdge> edges;
  for (Index candidate = 0; candidate < std::ssize(candidates); ++candidate)
    edges.push_back(votes.find_best_offset(center, candidate));
  std::ranges::stable_sort(edges, std::greater(), &StarEdge::support);
  std::vector<StarEdge> selected;
  for (const StarEdge& edge : edges) {
    const auto overlaps = [&](const StarEdge& other) {
      return votes.templates_overlap(edge.x - other.x, edge.y - other.y);
    };
    if (std::ssize(selected) < count && edge.support > 0 && std::ranges::none_of(selected, overlaps))
      selected.push_back(edge);
  }
  return selected;
}

// Returns the configuration around the peak of the center that has the highest total score in this image.
Configuration match_star(const std::vector<PeaksByImage>& candidates, Index center,
                         const std::vector<StarEdge>& edges, Index image, double tolerance) {
  const auto to_placement = [](const Peak& peak) {
    return Placement{static_cast<double>(peak.x), static_cast<double>(peak.y)};
  };
  Configuration best(edges.size() + 1);
  double best_score = 0;
  for (const Peak& from : candidates[center][image]) {
    Configuration star{to_placement(from)};
    double score = from.score;
    for (const StarEdge& edge : edges) {
      const std::vector<Peak>& peaks = candidates[edge.candidate][image];
      const auto match = std::ranges::find_if(peaks, [&](const Peak& to) {
        return std::hypot(to_placement(to).x - star[0].x - edge.x, to_placement(to).y - star[0].y - edge.y) <=
               tolerance;
      });
      star.push_back(match == peaks.end() ? Placement() : to_placement(*match));
      score += match == peaks.end() ? 0 : match->score;
    }
    if (score > best_score) std::tie(best, best_score) = std::pair(star, score);
  }
  return best;
}

}  // namespace

InitialStar choose_initial_star(const std::vector<PeaksByImage>& candidates, Index parts,
                                Index template_size) {
  std::vector<std::vector<StarEdge>> stars(candidates.size());
  parallel_tasks(std::ssize(stars), [&](Index center) {
    stars[center] = select_edges(candidates, center, parts - 1, template_size);
  });
  const auto best = std::ranges::max_element(stars, {}, [](const std::vector<StarEdge>& edges) {
    return std::pair(edges.size(),
                     std::accumulate(edges.begin(), edges.end(), 0.0,
                                     [](double sum, const StarEdge& edge) { return sum + edge.support; }));
  });
  const Index center = best - stars.begin();
  InitialStar star{{center}};
  for (const StarEdge& edge : *best) star.candidates.push_back(edge.candidate);
  for (Index image = 0; image < std::ssize(candidates[center]); ++image)
    star.placements.push_back(
        match_star(candidates, center, *best, image, static_cast<double>(template_size) / 2));
  return star;
}

}  // namespace factorloom::parts
