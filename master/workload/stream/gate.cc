#include "master/workload/stream/gate.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"
#include "lib/base/repeated.h"

namespace shoal {
namespace {

using Block = std::array<double, RunningScores::kSums>;
using enum RunningScores::Sum;

// The first blocks are shorter, so that a young job is guarded too.
constexpr double kRecordsInFirstBlock = 2000;
constexpr double kRecordsInBlock = 10000;
constexpr double kFewestOfRarerClass = 200;
constexpr int kBlocksInCourse = 16;
constexpr int kBlocksInLevel = 5;
constexpr int kBlocksToReopen = 3;
constexpr double kDeviations = 5;

Block BlockOf(const pb::Gate::Block& stored) {
  Block block{};
  std::copy_n(stored.sums().begin(), std::min<size_t>(block.size(), stored.sums_size()),
              block.begin());
  return block;
}

void Store(std::span<const double> block, pb::Gate::Block& stored) {
  stored.mutable_sums()->Assign(block.begin(), block.end());
}

Block Plus(Block block, double share, std::span<const double> other) {
  for (size_t i = 0; i < block.size(); ++i) block[i] += share * other[i];
  return block;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// One head's blocks, and what is judged of them.
class Course {
 public:
  Course(const HeadView& head, const pb::Gate::Head& state) : task_(head.objective.task) {
    for (const pb::Gate::Block& block : state.course())
      all_ = Plus(all_, 1, blocks_.emplace_back(BlockOf(block)));
  }

  // How many records make a block. Where one class is rare, it must have enough of that.
  double BlockSize(const Block& open) const {
    const double records = std::clamp(all_[kRecords] / 2, kRecordsInFirstBlock, kRecordsInBlock);
    if (task_ != Objective::Task::kBinary) return records;
    const double share = ShareOf(blocks_.empty() ? open : all_, kObserved);
    return std::max(records, kFewestOfRarerClass / std::min(share, 1 - share));
  }

  // An unfinished block is made up with a share of the one before, so a few records weigh little.
  Block MadeUp(const Block& open) const {
    const Block& last = blocks_.back();
    return Plus(open, std::max(0.0, BlockSize(open) - open[kRecords]) / last[kRecords], last);
  }

  std::string Objection(const Block& block) const {
    const auto loss = [&](const Block& one) { return std::log(LossOf(one)); };
    const double loss_noise = Deviation(block, kLoss, kSquaredLoss) /
                              std::max(kTiny, Mean(block, kLoss)) / std::sqrt(block[kRecords]);
    const bool is_regression = task_ == Objective::Task::kRegression;
    const double swing = Swing();
    const double rise = std::log(is_regression ? 1.5 : 1.1);
    if (Excess(loss, block, rise + swing, loss_noise, FallOf(loss)) > 0) {
      return absl::StrFormat("its %s has risen to %.3g from %.3g",
                             task_ == Objective::Task::kBinary ? "normalized entropy" : "loss",
                             LossOf(block), std::exp(LevelOf(loss)));
    }
    // Means are compared as log-odds, or in a regression by the labels' usual deviation. Labels may
    // be constant, so the usual error counts as one too.
    const double unit = std::max({kTiny, Deviation(all_, kObserved, kSquaredObserved),
                                  is_regression ? Mean(all_, kAbsoluteError) : 0});
    const auto scaled = [&](const Block& one, RunningScores::Sum sum) {
      const double share = ShareOf(one, sum);
      return is_regression ? Mean(one, sum) / unit : std::log(share / (1 - share));
    };
    const double noise =
        (is_regression ? std::max(1.0, Deviation(block, kObserved, kSquaredObserved) / unit)
                       : 1 / unit) /
        std::sqrt(block[kRecords]);
    const double margin = std::log(1.75);
    const auto offset = [&](const Block& one) {
      return scaled(one, kPredicted) - scaled(one, kObserved);
    };
    // To come closer to the labels is no fault.
    if (Excess(offset, block, margin + swing, noise) != 0 &&
        std::abs(offset(block)) > std::abs(LevelOf(offset))) {
      return absl::StrFormat(
          "its calibration is off: it predicts a mean of %.3g for labels whose mean is %.3g",
          Mean(block, kPredicted), Mean(block, kObserved));
    }
    const auto spread = [](const Block& one) { return Deviation(one, kLabel, kSquaredLabel); };
    // Where nearly all labels are alike anyway, a block may lack the others by chance.
    const bool always_varies = std::ranges::all_of(
        blocks_, [&](const Block& one) { return 2 * spread(one) > spread(all_); });
    if (task_ != Objective::Task::kBinary && always_varies && 5 * spread(block) < LevelOf(spread))
      return "its labels have become all alike";
    const auto labels = [&](const Block& one) { return scaled(one, kObserved); };
    if (task_ == Objective::Task::kMulticlass || Excess(labels, block, margin, noise) == 0)
      return "";
    return absl::StrFormat("its labels' mean has moved to %.3g from %.3g", Mean(block, kObserved),
                           LevelOf([](const Block& one) { return Mean(one, kObserved); }));
  }

  // Where one class is much the rarer, labels that are turned round show in their mean.
  bool CouldHideInversion() const {
    const double share = ShareOf(all_, kObserved);
    return task_ != Objective::Task::kBinary || std::min(share, 1 - share) > 0.35;
  }

  // Fewer labels than these leave a model as it was.
  double RecordsToTurn() const { return std::min(kRecordsInBlock / 2, all_[kRecords] / 10); }

  // Whether the labels fall as the predictions rise, by more than chance allows.
  bool RanksBackwards(const Block& block) const {
    if (task_ == Objective::Task::kMulticlass) {
      return Mean(block, kObserved) + kDeviations / 2 / std::sqrt(block[kRecords]) <
             Mean(block, kPredicted) / 2;
    }
    const double covariance =
        Mean(block, kProduct) - Mean(block, kPredicted) * Mean(block, kObserved);
    return covariance * std::sqrt(block[kRecords]) <
           -kTiny - kDeviations * Deviation(block, kPredicted, kSquaredPredicted) *
                        Deviation(block, kObserved, kSquaredObserved);
  }

 private:
  static constexpr double kTiny = 1e-9;

  static double Mean(const Block& block, RunningScores::Sum sum) {
    return block[sum] / block[kWeight];
  }
  static double Deviation(const Block& block, RunningScores::Sum sum, RunningScores::Sum squares) {
    return std::sqrt(std::max(0.0, Mean(block, squares) - Mean(block, sum) * Mean(block, sum)));
  }
  // Half a record of each class keeps its log-odds finite.
  static double ShareOf(const Block& block, RunningScores::Sum sum) {
    return (std::clamp(Mean(block, sum), 0.0, 1.0) * block[kRecords] + 0.5) / (block[kRecords] + 1);
  }

  // A binary loss goes up and down with the share of positives, so that is taken out.
  double LossOf(const Block& block) const {
    // Once a model predicts almost perfectly, a few small errors would multiply its loss.
    const double floor = task_ == Objective::Task::kRegression ? 1e-3 * Mean(all_, kLoss) : 1e-3;
    const double loss = std::max({kTiny, floor, Mean(block, kLoss)});
    return task_ == Objective::Task::kBinary ? loss / EntropyOf(ShareOf(block, kObserved)) : loss;
  }

  // A young model overshoots on good data too, and then does worse than a constant would. Its next
  // block may be off by as much again, so this gives the logarithm of how much worse it is.
  double Swing() const {
    const double variance = std::pow(Deviation(all_, kObserved, kSquaredObserved), 2);
    const auto over_constant = [&](const Block& one) {
      if (task_ == Objective::Task::kBinary) return LossOf(one);
      const double squared_error =
          Mean(one, kSquaredPredicted) - 2 * Mean(one, kProduct) + Mean(one, kSquaredObserved);
      return variance > kTiny ? squared_error / variance : 1;
    };
    return std::log(std::max(1.0, LevelOf(over_constant)));
  }

  template <typename Signal>
  double LevelOf(Signal signal) const {
    std::vector<double> values;
    for (const Block& block :
         std::span(blocks_).last(std::min<size_t>(blocks_.size(), kBlocksInLevel)))
      values.push_back(signal(block));
    return Median(values);
  }

  // By how much it has fallen from block to block, on average.
  template <typename Signal>
  double FallOf(Signal signal) const {
    const double fall = std::max(0.0, signal(blocks_.front()) - signal(blocks_.back()));
    return fall / static_cast<double>(std::max<size_t>(1, blocks_.size() - 1));
  }

  // How far beyond what is allowed the block is, above or below the course. The first steps of a
  // young model are large, and say nothing of how the course jumps. Nor does the steady `fall` of a
  // loss while the model learns.
  template <typename Signal>
  double Excess(Signal signal, const Block& block, double margin, double noise,
                double fall = 0) const {
    std::vector<double> steps;
    std::vector<double> without_fall;
    for (size_t i = 1; i < blocks_.size() && blocks_.size() > kBlocksInLevel; ++i) {
      const double step = signal(blocks_[i]) - signal(blocks_[i - 1]);
      steps.push_back(std::abs(step));
      without_fall.push_back(std::abs(step + fall));
    }
    const double jump = std::min(Median(steps), Median(without_fall));
    noise *= std::sqrt(1 + block[kRecords] / all_[kRecords]);  // The course has its own.
    const double allowed = std::max({margin, kDeviations * noise, kDeviations * jump});
    const double distance = signal(block) - LevelOf(signal);
    return distance - std::clamp(distance, -allowed, allowed);
  }

  const Objective::Task task_;
  std::vector<Block> blocks_;
  Block all_{};
};

// Turned-round labels go against the scores only until the model has learnt them, and again once
// they are put right. In between, nothing else may show that they are wrong.
void WatchForInversion(const Course& course, const Block& more, pb::Gate::Head& state) {
  if (!course.CouldHideInversion() || !course.RanksBackwards(more) || state.backwards_records() < 0)
    return;
  state.set_backwards_records(state.backwards_records() + more[kRecords]);
  if (state.broken().empty() || state.backwards_records() < course.RecordsToTurn()) return;
  state.set_is_inverted(!state.is_inverted());
  state.set_backwards_records(-1);
}

void Judge(const HeadView& head, const Block& more, pb::Gate::Head& state) {
  const Course course(head, state);
  const Block open = Plus(BlockOf(state.open()), 1, more);
  const bool is_full = open[kRecords] >= course.BlockSize(open);
  Store(is_full ? Block() : open, *state.mutable_open());
  if (const std::string objection =
          state.course().empty() ? "" : course.Objection(course.MadeUp(open));
      !objection.empty()) {
    if (state.broken().empty()) state.set_broken(objection);
    state.set_blocks_on_course(0);
  } else if (is_full) {
    state.clear_backwards_records();
    if (!state.broken().empty()) state.set_blocks_on_course(state.blocks_on_course() + 1);
    if (state.blocks_on_course() >= kBlocksToReopen && state.is_inverted()) {
      state.set_broken("its labels seem to have been turned round, and it has learnt them so");
    } else if (state.blocks_on_course() >= kBlocksToReopen) {
      state.clear_broken();
    }
  }
  if (!state.course().empty()) WatchForInversion(course, more, state);
  if (!is_full || !state.broken().empty()) return;
  Store(open, *state.add_course());
  if (state.course_size() > kBlocksInCourse) state.mutable_course()->DeleteSubrange(0, 1);
}

}  // namespace

Gate::Gate(const RunningScores& scores, pb::Gate state, std::span<const double> sums)
    : scores_(&scores), state_(std::move(state)) {
  for (size_t head = 0; head < scores.heads().size(); ++head) {
    pb::Gate::Head& own = std::cmp_less(head, state_.heads_size())
                              ? *state_.mutable_heads(static_cast<int>(head))
                              : *state_.add_heads();
    if (!own.has_judged() && !sums.empty()) Store(scores.SumsOf(head, sums), *own.mutable_judged());
  }
}

void Gate::Expect(size_t head, double share) {
  Block block{};
  block[kRecords] = block[kWeight] = 1;
  block[kLoss] = EntropyOf(share);
  block[kSquaredLoss] =
      share * std::pow(std::log(share), 2) + (1 - share) * std::pow(std::log1p(-share), 2);
  block[kPredicted] = block[kObserved] = block[kSquaredObserved] = share;
  block[kSquaredPredicted] = block[kProduct] = share * share;
  Store(Plus({}, kRecordsInFirstBlock, block),
        *state_.mutable_heads(static_cast<int>(head))->add_course());
}

void Gate::Observe(std::span<const double> sums) {
  constexpr double kFewestRecordsToLookAt = 500;
  if (sums.size() != scores_->size()) return;
  for (size_t head = 0; pb::Gate::Head & state : *state_.mutable_heads()) {
    const HeadView& view = scores_->heads()[head];
    const std::span<const double> now = scores_->SumsOf(head++, sums);
    const Block more = Plus(Plus({}, 1, now), -1, BlockOf(state.judged()));
    if (more[kRecords] < kFewestRecordsToLookAt || more[kWeight] <= 0) continue;
    Store(now, *state.mutable_judged());
    Judge(view, more, state);
  }
}

std::string Gate::Objection() const {
  for (size_t head = 0; const pb::Gate::Head& state : state_.heads()) {
    const std::string& name = scores_->heads()[head++].name;
    if (!state.broken().empty())
      return name.empty() ? state.broken() : absl::StrFormat("for %s, %s", name, state.broken());
  }
  return "";
}

}  // namespace shoal
