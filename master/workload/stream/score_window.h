#pragma once

#include <deque>
#include <span>
#include <vector>

#include "lib/evaluation/running_scores.h"

namespace shoal {

// The sums of a stream's newest records, from the totals that are seen now and then. Pure.
class ScoreWindow {
 public:
  // It begins at `sums`, which may be empty for none.
  ScoreWindow(double records, std::span<const double> sums)
      : records_(records), marks_{{sums.begin(), sums.end()}} {}

  // After a restore the totals go back, and so does the window.
  void Observe(std::span<const double> sums) {
    constexpr double kMarks = 16;
    const double now = RunningScores::RecordsIn(sums);
    while (!marks_.empty() && RunningScores::RecordsIn(marks_.back()) > now) marks_.pop_back();
    newest_.assign(sums.begin(), sums.end());
    if (marks_.empty() || now >= RunningScores::RecordsIn(marks_.back()) + records_ / kMarks)
      marks_.push_back(newest_);
    while (marks_.size() > 1 && RunningScores::RecordsIn(marks_[1]) <= now - records_)
      marks_.pop_front();
  }

  std::vector<double> Sums() const {
    std::vector<double> sums = newest_;
    for (size_t i = 0; i < std::min(sums.size(), marks_.front().size()); ++i)
      sums[i] -= marks_.front()[i];
    return sums;
  }

 private:
  double records_;
  std::deque<std::vector<double>> marks_;
  std::vector<double> newest_;
};

}  // namespace shoal
