#include "cli/init/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "cli/init/examples.h"
#include "cli/init/trial.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal::cli {
namespace {

// In the records that the search uses, and in those on which its result is checked.
constexpr size_t kValuesForSearch = 1'000'000;
constexpr size_t kValuesForCheck = 10'000'000;
constexpr size_t kFewestRecords = 1000;
constexpr int64_t kManyRecords = 20'000;
constexpr size_t kMostColumnsOfRichModels = 2000;

constexpr double kClearLead = 2;  // In standard errors.

constexpr double kRateStep = 2.5;
constexpr double kLowestWideRate = 0.001;
constexpr double kLowestDeepRate = 0.005;  // Below this a rich model is all but a linear one.
constexpr double kHighestRate = 5;
constexpr double kAccumulatorStep = 100;
constexpr double kHighestAccumulator = 1001;

// A seeded sample, in a random order.
std::vector<uint32_t> RecordsToTry(const Survey& survey, const Target& target, size_t most_values) {
  std::vector<uint32_t> records(survey.labels.size());
  std::iota(records.begin(), records.end(), 0);
  Random(0).Shuffle(std::span(records));
  size_t items = 0;
  for (const SurveyedColumn& column : survey.columns) items += column.sample.items.size();
  const size_t width = survey.columns.size() + items / records.size();
  // Each class has weights of its own, and about 16 of them cost as much as finding their row.
  const size_t most = std::max(kFewestRecords, most_values / width) / (1 + target.outputs / 16);
  records.resize(std::min(records.size(), std::max<size_t>(most, 2)));
  return records;
}

// By how many standard errors the records' losses are lower in `trial` than in `other`.
double LeadOf(const Trial& trial, const Trial& other) {
  if (!std::isfinite(trial.loss)) return -HUGE_VAL;
  if (!std::isfinite(other.loss)) return HUGE_VAL;
  const double gain = other.loss - trial.loss;
  double squares = 0;
  for (size_t i = 0; i < trial.losses.size(); ++i)
    squares += std::pow(other.losses[i] - trial.losses[i] - gain, 2);
  return squares > 0 ? gain * static_cast<double>(trial.losses.size()) / std::sqrt(squares) : 0;
}

// A near tie goes to a middling pace, since a fast one is jumpy and a slow one wastes time.
bool IsBetterPaced(const Trial& trial, const Trial& other) {
  const auto cost = [](const Trial& one) {
    constexpr double kGoodEpochs = 8;
    return one.loss * (1 + 5e-4 * std::abs(std::log2(one.epochs / kGoodEpochs)));
  };
  return cost(trial) < cost(other);
}

class Search {
 public:
  Search(const Survey& survey, const Target& target, std::optional<pb::ModelSpec::Type> model)
      : survey_(survey),
        target_(target),
        wanted_(model),
        records_(RecordsToTry(survey, target, kValuesForSearch)) {}

  absl::StatusOr<Choice> Run() {
    const int64_t records = survey_.records();
    const bool has_many = records >= kManyRecords;
    if (has_many) LogInfo("trying models on %s", Counted(records, "record"));
    const Recipe plainest{.embedding_dim = has_many ? 8 : 4,
                          .batch_size = !survey_.saw_all ? 512
                                        : has_many       ? 256
                                        : records < 2000 ? 32
                                                         : 64};
    SHOAL_ASSIGN_OR_RETURN(best_, Try(plainest));
    SHOAL_RETURN_IF_ERROR(TuneLinear());
    SHOAL_RETURN_IF_ERROR(ChooseReading());
    if (best_.recipe.reading != plainest.reading) SHOAL_RETURN_IF_ERROR(TuneLinear());
    if (wanted_ ? wanted_ != pb::ModelSpec::linear : CanBeRich())
      SHOAL_RETURN_IF_ERROR(ChooseModel());
    if (!survey_.saw_all || 2 * std::ssize(records_) < records)
      SHOAL_RETURN_IF_ERROR(CheckOnMoreRecords());
    return Choice{best_.recipe, best_.epochs, trials_};
  }

 private:
  absl::StatusOr<Trial> Try(const Recipe& recipe) {
    ++trials_;
    if (examples_.size() != records_.size() || recipe.reading != reading_) {
      reading_ = recipe.reading;
      examples_ = ExamplesOf(survey_, target_, reading_, records_);
    }
    return RunTrial(examples_, recipe);
  }

  bool CanBeRich() const { return survey_.columns.size() <= kMostColumnsOfRichModels; }

  bool Differ(const Reading& one, const Reading& other) const {
    return std::ranges::any_of(survey_.columns, [&](const SurveyedColumn& column) {
      return std::ranges::any_of(
          std::array{Use::kStandardized, Use::kBuckets, Use::kIds},
          [&](Use use) { return one.Makes(column, use) != other.Makes(column, use); });
    });
  }

  // Multiplies a pace by the factors for as long as that lowers the loss. True if it ever did.
  absl::StatusOr<bool> Climb(Trial& best, Pace Recipe::*part, Pace factors) {
    const double lowest_rate = part == &Recipe::wide ? kLowestWideRate : kLowestDeepRate;
    for (bool moved = false;; moved = true) {
      Recipe next = best.recipe;
      Pace& pace = next.*part;
      pace = {pace.rate * factors.rate, pace.accumulator * factors.accumulator};
      if (pace.rate < lowest_rate || pace.rate > kHighestRate ||
          pace.accumulator > kHighestAccumulator)
        return moved;
      SHOAL_ASSIGN_OR_RETURN(Trial trial, Try(next));
      if (!IsBetterPaced(trial, best)) return moved;
      best = std::move(trial);
    }
  }

  absl::Status TuneRate(Trial& best, Pace Recipe::*part) {
    SHOAL_ASSIGN_OR_RETURN(const bool fell, Climb(best, part, {1 / kRateStep, 1}));
    return fell ? absl::OkStatus() : Climb(best, part, {kRateStep, 1}).status();
  }

  // A larger accumulator holds back the rows of rare ids, much as a penalty would.
  absl::Status TuneLinear() {
    SHOAL_RETURN_IF_ERROR(TuneRate(best_, &Recipe::wide));
    SHOAL_ASSIGN_OR_RETURN(const bool rose,
                           Climb(best_, &Recipe::wide, {kRateStep, kAccumulatorStep}));
    return rose ? TuneRate(best_, &Recipe::wide) : absl::OkStatus();
  }

  template <typename Value>
  absl::Status Offer(Value Reading::*setting, Value value, double needed_lead) {
    Recipe recipe = best_.recipe;
    recipe.reading.*setting = value;
    if (!Differ(recipe.reading, best_.recipe.reading)) return absl::OkStatus();
    SHOAL_ASSIGN_OR_RETURN(Trial trial, Try(recipe));
    if (LeadOf(trial, best_) > needed_lead) best_ = std::move(trial);
    return absl::OkStatus();
  }

  absl::Status ChooseReading() {
    // Ids may matter only in pairs, which a linear model cannot show, so this takes more evidence.
    SHOAL_RETURN_IF_ERROR(Offer(&Reading::trusts_likely_ids, false, 3));
    // A few large values sway a model of few records, so a tie goes to logarithms.
    SHOAL_RETURN_IF_ERROR(Offer(&Reading::logarithms, true, -1));
    if (!CanBeRich()) return absl::OkStatus();
    const auto buckets = static_cast<int>(std::clamp<int64_t>(survey_.records() / 250, 8, 32));
    SHOAL_RETURN_IF_ERROR(Offer(&Reading::buckets, buckets, kClearLead));
    return Offer(&Reading::amounts_as_ids, true, kClearLead);
  }

  bool HasPairs(const Reading& reading) const {
    const auto is_id = [&](const SurveyedColumn& column) {
      return reading.Makes(column, Use::kIds);
    };
    return survey_.is_sparse || std::ranges::count_if(survey_.columns, is_id) >= 2;
  }

  // Layers find their own bends in an amount, and pairs are only of ids.
  std::vector<Recipe> RichRecipes() const {
    std::vector<Recipe> recipes;
    const auto add = [&](pb::ModelSpec::Type model, const Reading& reading) {
      recipes.push_back(best_.recipe);
      recipes.back().model = model;
      recipes.back().reading = reading;
      if (recipes.back().has_only_pairs()) recipes.back().deep.rate *= kRateStep;
    };
    const Reading& chosen = best_.recipe.reading;
    const Reading plain{chosen.trusts_likely_ids, chosen.logarithms};
    Reading paired = chosen;
    paired.amounts_as_ids = true;
    const pb::ModelSpec::Type first = wanted_.value_or(pb::ModelSpec::wideDeep);
    if (Differ(plain, chosen)) add(first, plain);
    add(first, chosen);
    if (wanted_) {
      if (Differ(paired, chosen)) add(first, paired);
    } else if (HasPairs(paired)) {
      add(pb::ModelSpec::deepfm, HasPairs(chosen) ? chosen : paired);
      add(pb::ModelSpec::fm, paired);
    }
    return recipes;
  }

  absl::Status ChooseModel() {
    Trial rich{.loss = HUGE_VAL};
    for (const Recipe& recipe : RichRecipes()) {
      SHOAL_ASSIGN_OR_RETURN(Trial trial, Try(recipe));
      if (trial.loss < rich.loss) rich = std::move(trial);
    }
    if (!std::isfinite(rich.loss)) {
      return wanted_ ? Invalid("every trial of %s diverged; choose another model",
                               pb::ModelSpec::Type_Name(*wanted_))
                     : absl::OkStatus();
    }
    SHOAL_RETURN_IF_ERROR(TuneRate(rich, &Recipe::deep));
    if (wanted_ || LeadOf(rich, best_) > kClearLead) best_ = std::move(rich);
    return absl::OkStatus();
  }

  // Few records favour a slow and simple model, so more of them may overturn the search's result.
  absl::Status CheckOnMoreRecords() {
    records_ = RecordsToTry(survey_, target_, kValuesForCheck);
    SHOAL_ASSIGN_OR_RETURN(best_, Try(best_.recipe));
    if (best_.recipe.model != pb::ModelSpec::linear) return absl::OkStatus();
    SHOAL_RETURN_IF_ERROR(Climb(best_, &Recipe::wide, {kRateStep, 1}).status());
    if (wanted_ || !CanBeRich()) return absl::OkStatus();
    Recipe rich = best_.recipe;
    rich.model = HasPairs(rich.reading) ? pb::ModelSpec::deepfm : pb::ModelSpec::wideDeep;
    rich.deep.rate /= kRateStep;
    SHOAL_ASSIGN_OR_RETURN(Trial trial, Try(rich));
    // It also gains more from any records that were never read, so then it wins a near tie.
    constexpr double kNearTie = 1.005;
    if (trial.loss < best_.loss * (survey_.saw_all ? 1 : kNearTie)) best_ = std::move(trial);
    return absl::OkStatus();
  }

  const Survey& survey_;
  const Target& target_;
  const std::optional<pb::ModelSpec::Type> wanted_;
  std::vector<uint32_t> records_;
  int trials_ = 0;
  Reading reading_;  // By which `examples_` were made.
  Examples examples_;
  Trial best_;
};

}  // namespace

absl::StatusOr<Choice> SearchRecipes(const Survey& survey, const Target& target,
                                     std::optional<pb::ModelSpec::Type> model) {
  if (target.task == pb::ModelSpec::retrieval) {
    return Choice{.recipe = {.reading = {.logarithms = true},
                             .model = pb::ModelSpec::twoTower,
                             .embedding_dim = 64}};
  }
  return Search(survey, target, model).Run();
}

}  // namespace shoal::cli
