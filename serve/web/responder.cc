#include "serve/web/responder.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

absl::Status TooMany(size_t limit, const char* noun) {
  return Error(absl::StatusCode::kResourceExhausted,
               "the request makes more than %s; send fewer records at once",
               Counted(static_cast<int64_t>(limit), noun));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Responder>> Responder::Create(const SavedModel& saved,
                                                             const ModelFactory& make_model) {
  SHOAL_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(saved, make_model));
  auto made = std::make_unique<Responder>(saved, std::move(scorer));
  SHOAL_ASSIGN_OR_RETURN(made->decoder_, Decoder::Create(made->features_, "a request",
                                                         made->rows_.dialect(), Labels::kIgnored));
  made->decoder_->LimitKeys(kMostValues);
  return made;
}

Responder::Responder(const SavedModel& saved, Scorer scorer)
    : scorer_(std::move(scorer)),
      features_(saved.spec()),
      transformer_(features_, saved.statistics()),
      rows_(features_, /*needs_fields=*/saved.statistics().fields() > 1),
      objective_(saved.objective()),
      prediction_(PredictionColumnsOf(saved).front()),
      records_(transformer_.NewRecords()),
      values_(objective_.outputs) {
  for (const std::string& name : saved.OutputNames()) output_names_.push_back(Dump(name));
}

absl::StatusOr<Responder::Answer> Responder::Respond(std::string_view body,
                                                     const LiveWeights::Version& weights) {
  const LiveWeights::Version::Facts& facts = weights.facts();
  scorer_.Use(weights, /*has_same_dense=*/facts.update == update_);
  if (std::exchange(update_, facts.update) != facts.update) {
    opening_ =
        absl::StrFormat(R"({"job":%s,"checkpoint":%d,"modelVersion":%d,"predictions":[)",
                        Dump(facts.job), facts.checkpoint.number(), VersionOf(facts.checkpoint));
  }
  SHOAL_RETURN_IF_ERROR(rows_.Begin(body));
  Answer answer{.json = opening_};
  records_.Clear();
  scorer_.unseen_ids().Clear();
  for (size_t records = 0, ids = 0;;) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, rows_.Next(Scorer::kBatchSize - records_.size()));
    if (!more) break;
    records += rows_.batch().size();
    if (records > kMostRecords) return TooMany(kMostRecords, "record");
    if (records * objective_.outputs > kMostValues) return TooMany(kMostValues, "output");
    const RawBatch& batch = decoder_->Decode(rows_);
    if (!batch.flaws.empty()) return Invalid("%s", batch.flaws.begin()->second);
    if ((ids += batch.keys.size()) > kMostValues) return TooMany(kMostValues, "id");
    for (size_t i = 0; i < batch.size(); ++i) transformer_.Add(batch[i], records_);
    if (records_.size() == Scorer::kBatchSize) SHOAL_RETURN_IF_ERROR(AppendPredictions(answer));
  }
  if (records_.size() > 0) SHOAL_RETURN_IF_ERROR(AppendPredictions(answer));
  answer.json += ']';
  if (!features_.is_sparse()) SHOAL_RETURN_IF_ERROR(AppendWarnings(answer.json));
  answer.json += "}\n";
  answer.ids = scorer_.unseen_ids().counts();
  return answer;
}

absl::Status Responder::AppendPredictions(Answer& answer) {
  const absl::StatusOr<std::span<const float>> scores = scorer_.Score(records_.batch());
  if (!scores.ok()) return absl::InternalError(scores.status().message());
  for (size_t at = 0; at < scores->size(); at += objective_.outputs) {
    if (answer.records++ > 0) answer.json += ',';
    objective_.Predict(&(*scores)[at], values_.data());
    if (!std::ranges::all_of(values_, [](float value) { return std::isfinite(value); }))
      return Invalid("the request, record %d: has no finite prediction; look for huge numbers",
                     answer.records);
    AppendPrediction(&(*scores)[at], answer.json);
  }
  records_.Clear();
  return absl::OkStatus();
}

void Responder::AppendPrediction(const float* scores, std::string& json) const {
  json += R"({"prediction":)";
  if (!prediction_.classes.empty()) {
    json += Dump(prediction_.classes[prediction_.LikeliestClass(scores)]);
  } else {
    absl::StrAppendFormat(&json, "%.9g", values_[0]);
  }
  for (size_t k = 0; k < output_names_.size(); ++k) {
    absl::StrAppendFormat(&json, "%s%s:%.9g", k == 0 ? R"(,"outputs":{)" : ",", output_names_[k],
                          values_[k]);
  }
  json += output_names_.empty() ? "}" : "}}";
}

// A column that is left out is missing, as in training. So is one that is misspelt, which is told.
absl::Status Responder::AppendWarnings(std::string& json) const {
  const std::vector<pb::AbsentColumn> absent = rows_.AbsentColumns();
  if (absent.empty() || absent.front().hint().empty()) return absl::OkStatus();
  if (std::ssize(absent) == rows_.dialect().columns_size()) {
    return Invalid(
        "the request has none of the model's columns, such as %s; send a record or a list of "
        "records with nothing round it. /v1/model lists the columns",
        Quoted(absent.front().name()));
  }
  nlohmann::ordered_json warnings;
  for (const pb::AbsentColumn& column : absent) {
    if (column.hint().ends_with('?')) warnings.push_back(DescribeAbsence("the request", column));
  }
  if (!warnings.empty()) absl::StrAppend(&json, R"(,"warnings":)", Dump(warnings));
  return absl::OkStatus();
}

}  // namespace shoal
