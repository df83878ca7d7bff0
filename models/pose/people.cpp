#include "factorloom/pose/people.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom::pose {
namespace {

Box get_padded_box(const Pose& pose) {
  const Box box = Box::around(pose);
  const double margin = std::max(0.5, box.longer_side() / 10);
  return {box.low - Point{margin, margin}, box.high + Point{margin, margin}};
}

double get_area(Point size) { return std::max(0.0, size.x) * std::max(0.0, size.y); }

double get_joint_score(const Person& person, int joint) {
  return person.joint_scores.empty() ? person.score : person.joint_scores[joint];
}

}  // namespace

double get_overlap(const Pose& a, const Pose& b) {
  const Box first = get_padded_box(a);
  const Box second = get_padded_box(b);
  const Point intersection{std::min(first.high.x, second.high.x) - std::max(first.low.x, second.low.x),
                           std::min(first.high.y, second.high.y) - std::max(first.low.y, second.low.y)};
  return get_area(intersection) / std::min(get_area(first.size()), get_area(second.size()));
}

std::vector<Person> suppress_non_maxima(std::vector<Person> candidates, Index max_count) {
  std::ranges::stable_sort(candidates, std::greater(), &Person::score);
  std::vector<Person> kept;
  for (Person& candidate : candidates) {
    if (std::ssize(kept) == max_count) break;
    const auto suppresses = [&](const Person& better) {
      return get_overlap(better.pose, candidate.pose) > 0.5;
    };
    if (std::ranges::none_of(kept, suppresses)) kept.push_back(std::move(candidate));
  }
  return kept;
}

Counts sum_counts(std::span<const Counts> all_counts) {
  Counts all;
  for (const Counts& counts : all_counts) all = {all.correct + counts.correct, all.total + counts.total};
  return all;
}

Pose get_stick_ends(const Pose& pose, const Skeleton& skeleton) {
  Pose ends;
  if (pose.empty()) return ends;
  require(std::ssize(pose) == skeleton.size(), "a pose needs {} joints, not {}", skeleton.size(),
          pose.size());
  for (const Skeleton::Stick& stick : skeleton.sticks()) {
    for (const std::vector<int>& joints : stick.ends) {
      Point total;
      for (const int joint : joints) total = total + pose[joint];
      ends.push_back(total * (1.0 / static_cast<double>(joints.size())));
    }
  }
  return ends;
}

Scorer::Scorer(Skeleton skeleton)
    : skeleton_(std::move(skeleton)),
      pcp_(skeleton_.sticks().size()),
      pck_(skeleton_.size()),
      predictions_(skeleton_.size()) {}

void Scorer::add_sticks(const Pose& ground_truth, const Pose& ends) {
  const Pose expected = get_stick_ends(ground_truth, skeleton_);
  require(ends.empty() || ends.size() == expected.size(), "{} stick ends are needed, not {}", expected.size(),
          ends.size());
  for (std::size_t i = 0; i < expected.size(); i += 2) {
    const double threshold = (expected[i] - expected[i + 1]).length() / 2;
    pcp_[i / 2].add(!ends.empty() && (ends[i] - expected[i]).length() <= threshold &&
                    (ends[i + 1] - expected[i + 1]).length() <= threshold);
  }
}

void Scorer::add_pose(const Pose& ground_truth, const Pose& pose) {
  add_sticks(ground_truth, get_stick_ends(pose, skeleton_));
  const double threshold =
      skeleton_.is_human()
          ? 0.2 *
                (ground_truth[skeleton_.find("l_shoulder")] - ground_truth[skeleton_.find("r_hip")]).length()
          : 0.1 * Box::around(ground_truth).longer_side();
  for (int j = 0; j < skeleton_.size(); ++j)
    pck_[j].add(!pose.empty() && (pose[j] - ground_truth[j]).length() <= threshold);
}

void Scorer::add_image(std::span<const Pose> ground_truths, std::span<const Person> found) {
  std::vector<Pose> unmatched(ground_truths.begin(), ground_truths.end());
  for (std::size_t rank = 0; rank < ground_truths.size(); ++rank) {
    const Pose pose = rank < found.size() ? found[rank].pose : Pose();
    const auto ground_truth =
        pose.empty() ? unmatched.begin() : std::ranges::max_element(unmatched, {}, [&](const Pose& other) {
          return get_overlap(pose, other);
        });
    add_pose(*ground_truth, pose);
    unmatched.erase(ground_truth);
  }
  for (int j = 0; j < skeleton_.size(); ++j) {
    std::vector<const Person*> ranked;
    for (const Person& person : found) ranked.push_back(&person);
    std::ranges::stable_sort(ranked, std::greater(),
                             [&](const Person* person) { return get_joint_score(*person, j); });
    unmatched.assign(ground_truths.begin(), ground_truths.end());
    for (const Person* person : ranked) {
      const auto error = [&](const Pose& ground_truth) {
        return (person->pose[j] - ground_truth[j]).length() / Box::around(ground_truth).longer_side();
      };
      const auto nearest = std::ranges::min_element(unmatched, {}, error);
      const bool hit = nearest != unmatched.end() && error(*nearest) <= 0.1;
      if (hit) unmatched.erase(nearest);
      predictions_[j].push_back({get_joint_score(*person, j), hit});
    }
  }
}

std::vector<double> Scorer::apk() const {
  std::vector<double> averages;
  for (std::vector<Prediction> predictions : predictions_) {
    // Among equal scores the false positives come first, so that the result does not depend on the image
    // order.
    std::ranges::sort(predictions, {}, [](const Prediction& prediction) {
      return std::pair(-prediction.score, prediction.hit);
    });
    auto hits = static_cast<double>(std::ranges::count(predictions, true, &Prediction::hit));
    double precision = 0;
    double area = 0;
    for (Index i = std::ssize(predictions); i-- > 0;) {
      if (!predictions[i].hit) continue;
      precision = std::max(precision, hits-- / static_cast<double>(i + 1));
      area += precision;
    }
    averages.push_back(100 * area / static_cast<double>(std::max<Index>(1, pck_[0].total)));
  }
  return averages;
}

}  // namespace factorloom::pose
