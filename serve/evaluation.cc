#include "serve/evaluation.h"

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/evaluation/evaluation_pass.h"
#include "lib/evaluation/score_files.h"

namespace shoal {
namespace {

EvaluatedModel AsEvaluated(const SavedModel& model) {
  return {model.spec(), model.statistics(), model.config().kernels(), model.catalog().get()};
}

absl::Status NotFinite() {
  return Invalid("some predictions are not finite; look for huge numbers");
}
absl::Status NoRecords() { return Invalid("there are no records to evaluate"); }

// Files of scores, in a folder that is made for the first and is removed with this.
class ScoreSpill {
 public:
  ScoreSpill() = default;
  ScoreSpill(const ScoreSpill&) = delete;
  ~ScoreSpill() {
    if (std::error_code ignored; !folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  absl::Status Take(GroupScores& scores) {
    if (std::error_code error; folder_.empty()) {
      std::string pattern = std::filesystem::temp_directory_path(error) / "shoal-scores-XXXXXX";
      if (mkdtemp(pattern.data()) == nullptr) return SystemError("make " + pattern);
      folder_ = pattern;
    }
    SHOAL_ASSIGN_OR_RETURN(pb::ScoreFile file, WriteScores(LocalFileSystem(), folder_,
                                                           std::to_string(files_.size()), scores));
    files_.push_back(std::move(file));
    scores.Clear();
    return absl::OkStatus();
  }

  // Adds the metrics of the groups in the files and in `scores`.
  absl::Status Finish(GroupScores& scores, EvaluationSums& sums) {
    if (files_.empty()) {
      scores.AddTo(sums);
      return absl::OkStatus();
    }
    SHOAL_RETURN_IF_ERROR(Take(scores));
    for (int first = 0; const int end : CutIntoRanges(files_)) {
      SHOAL_RETURN_IF_ERROR(ReadScores(LocalFileSystem(), folder_,
                                       RangesOf(files_, std::exchange(first, end), end), scores));
      scores.AddTo(sums);
      scores.Clear();
    }
    return absl::OkStatus();
  }

 private:
  std::string folder_;
  std::vector<pb::ScoreFile> files_;
};

absl::Status RankWaitingQueries(const SavedModel& model, const ModelFactory& make_model,
                                Evaluator& evaluator) {
  if (evaluator.waiting_queries() == 0) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(model, make_model));
  Records batch = Transformer(Features(model.spec()), model.statistics()).NewRecords();
  for (size_t first = 0; first < model.catalog()->size(); first += Scorer::kBatchSize) {
    model.catalog()->Fill(first, Scorer::kBatchSize, batch);
    SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, scorer.Run(batch.batch()));
    evaluator.CompareWithCandidates(first, scores);
  }
  evaluator.RankQueries();
  return absl::OkStatus();
}

// Keeps the records whose seeded numbers are below a bound, which falls whenever they are too many.
class RecordSample {
 public:
  RecordSample(const SavedModel& model, size_t most)
      : blank_(Transformer(Features(model.spec()), model.statistics()).NewRecords()),
        seed_(SubSeed(model.spec().training().seed(), Purpose::kImportance)),
        is_by_group_(model.spec().evaluation().has_group_by()),
        most_(most) {}

  void Add(const Records& more) {
    for (size_t record = 0; record < more.size(); ++record, ++met_) {
      const Key group = is_by_group_ ? more.TagsOf(record)[0] : 0;
      const uint64_t number = SubSeed(seed_, group != 0 ? group : met_);
      if (number > highest_) continue;
      records_.AddFrom(more, record);
      numbers_.push_back(number);
    }
    if (numbers_.size() > 2 * most_) Thin();
  }

  Records Finish() && {
    if (numbers_.size() > most_) Thin();
    return std::move(records_);
  }

 private:
  void Thin() {
    const std::vector<uint64_t> numbers = std::exchange(numbers_, {});
    std::vector<uint64_t> sorted = numbers;
    std::ranges::sort(sorted);
    highest_ = sorted[most_ - 1];
    const Records all = std::exchange(records_, blank_);
    for (size_t record = 0; record < all.size() && numbers_.size() < most_; ++record) {
      if (numbers[record] > highest_) continue;
      records_.AddFrom(all, record);
      numbers_.push_back(numbers[record]);
    }
  }

  const Records blank_;
  const uint64_t seed_;
  const bool is_by_group_;
  const size_t most_;
  uint64_t met_ = 0;
  uint64_t highest_ = UINT64_MAX;
  Records records_ = blank_;
  std::vector<uint64_t> numbers_;
};

}  // namespace

absl::StatusOr<pb::Evaluation> EvaluateModel(const SavedModel& model,
                                             const ModelFactory& make_model,
                                             const ScoreData& score_data) {
  constexpr size_t kMostQueries = 1 << 16;
  constexpr size_t kMostScores = 1 << 19;
  Evaluator evaluator(AsEvaluated(model));
  EvaluationSums& sums = evaluator.sums();
  ScoreSpill spill;
  TagNames names;
  const auto take = [&](const Predictor::Scored& batch) {
    evaluator.Add(batch.records, batch.scores);
    names.insert(batch.tag_names.begin(), batch.tag_names.end());
    if (evaluator.waiting_queries() >= kMostQueries)
      SHOAL_RETURN_IF_ERROR(RankWaitingQueries(model, make_model, evaluator));
    if (evaluator.groups().size() >= kMostScores)
      SHOAL_RETURN_IF_ERROR(spill.Take(evaluator.groups()));
    return sums.CheckSegments();
  };
  SHOAL_RETURN_IF_ERROR(score_data(take));
  if (!evaluator.finite()) return NotFinite();
  SHOAL_RETURN_IF_ERROR(RankWaitingQueries(model, make_model, evaluator));
  SHOAL_RETURN_IF_ERROR(spill.Finish(evaluator.groups(), sums));
  SHOAL_RETURN_IF_ERROR(sums.CheckSegments());
  if (sums.records() == 0) return NoRecords();
  if (!sums.has_weight()) {
    return Invalid("all weights of the %s to evaluate on are 0; check the column %s",
                   Counted(sums.records(), "record"), Quoted(model.spec().data().weight_column()));
  }
  sums.Name(names);
  pb::Evaluation evaluation = sums.Report();
  evaluation.set_model_version(model.commit_record().checkpoint().version());
  return evaluation;
}

absl::StatusOr<pb::Evaluation> ExplainModel(const SavedModel& model, const ModelFactory& make_model,
                                            const ScoreData& score_data, size_t most_records) {
  RecordSample sample(model, most_records);
  SHOAL_RETURN_IF_ERROR(score_data([&](const Predictor::Scored& batch) {
    sample.Add(batch.records);
    return absl::OkStatus();
  }));
  Records records = std::move(sample).Finish();
  if (records.size() == 0) return NoRecords();
  pb::Evaluation evaluation;
  evaluation.set_model_version(model.commit_record().checkpoint().version());
  evaluation.set_records(static_cast<int64_t>(records.size()));

  SHOAL_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(model, make_model));
  Records batch = Transformer(Features(model.spec()), model.statistics()).NewRecords();
  EvaluationPass pass(AsEvaluated(model), std::move(records), {}, EvaluationPass::Aim::kExplain);
  for (size_t number = 0; number < pass.batches(); ++number) {
    pass.Fill(number, batch);
    SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, scorer.Run(batch.batch()));
    if (!pass.Take(number, batch, scores)) return NotFinite();
  }
  *evaluation.mutable_importances() = pass.Result().importances();
  if (evaluation.importances(0).change().ByteSizeLong() == 0)
    return Invalid(
        "importances go by the model's first label, which no record with any weight has");
  return evaluation;
}

nlohmann::ordered_json ReportOf(const pb::Evaluation& evaluation, const UnseenIds& unseen) {
  nlohmann::ordered_json report = ToJson(evaluation);
  report["unseenIds"] = unseen.ToJson();
  return report;
}

}  // namespace shoal
