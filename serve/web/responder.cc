#include "serve/web/responder.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include <array>
#include <charconv>
#include "absl/strings/str_cat.h"
#include "lib/base/encoding.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/web/json_text.h"
#include "serve/web/open_inference.h"
#include "serve/web/retrieval.h"

namespace shoal {
namespace {

absl::Status TooMany(size_t limit, const char* noun) {
  return Error(absl::StatusCode::kResourceExhausted,
               "the request makes more than %s; send fewer records at once",
               Counted(static_cast<int64_t>(limit), noun));
}

// Nine digits tell any two floats apart.
void AppendNumber(float number, std::string& json) {
  std::array<char, 32> digits{};
  json.append(
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, 9).ptr);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Responder>> Responder::Create(const SavedModel& saved,
                                                             const ModelFactory& make_model,
                                                             const Retriever* retriever) {
  SHOAL_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(saved, make_model));
  auto made = std::make_unique<Responder>(saved, std::move(scorer), retriever);
  SHOAL_ASSIGN_OR_RETURN(made->decoder_, Decoder::Create(made->features_, "a request",
                                                         made->rows_.dialect(), Labels::kIgnored));
  made->decoder_->LimitKeys(kMostValues);
  return made;
}

Responder::Responder(const SavedModel& saved, Scorer scorer, const Retriever* retriever)
    : saved_(saved),
      retriever_(retriever),
      scorer_(std::move(scorer)),
      features_(saved.spec()),
      transformer_(features_, saved.statistics()),
      rows_(features_, saved.statistics()),
      id_features_(saved.settings().ids),
      objective_(saved.objective()),
      prediction_(PredictionColumnsOf(saved).front()),
      records_(transformer_.NewRecords()),
      values_(objective_.outputs) {
  for (const std::string& name : saved.OutputNames()) output_names_.push_back(Dump(name));
}

absl::StatusOr<Responder::Answer> Responder::Respond(Ask ask, std::string_view body,
                                                     const ServedWeights& weights,
                                                     const std::string& name) {
  const ServedWeights::Facts& facts = weights.facts();
  scorer_.Use(weights, /*has_same_dense=*/facts.update == update_);
  if (std::exchange(update_, facts.update) != facts.update) {
    version_ = VersionOf(facts.checkpoint);
    opening_ = absl::StrFormat(R"({"job":%s,"checkpoint":%d,"modelVersion":%d,)", Dump(facts.job),
                               facts.checkpoint.number(), version_);
  }
  records_read_ = ids_read_ = 0;
  scorer_.unseen_ids().Clear();
  Answer answer{.json = opening_};
  if (ask == Ask::kInfer) {
    SHOAL_RETURN_IF_ERROR(Infer(body, name, answer));
  } else {
    const absl::StatusOr<std::string> text = DecodeDocument(body);
    if (!text.ok()) return Invalid("the request, %s", text.status().message());
    SHOAL_RETURN_IF_ERROR(ask == Ask::kPredict ? Predict(*text, answer)
                          : ask == Ask::kRank  ? Rank(*text, answer)
                                               : Retrieve(*text, answer));
  }
  if (answer.ids.empty()) answer.ids = scorer_.unseen_ids().counts();
  return answer;
}

absl::Status Responder::Predict(std::string_view text, Answer& answer) {
  SHOAL_RETURN_IF_ERROR(rows_.Begin(text));
  return AppendPredictions(answer);
}

absl::Status Responder::Rank(std::string_view text, Answer& answer) {
  SHOAL_ASSIGN_OR_RETURN(auto fields, SplitRequest(text, {"context", "candidates"}));
  if (!fields["candidates"].starts_with('['))
    return Invalid("the request needs \"candidates\", a list with an object for each");
  SHOAL_RETURN_IF_ERROR(rows_.Begin(fields["candidates"]));
  if (fields.contains("context")) SHOAL_RETURN_IF_ERROR(rows_.SetContext(fields["context"]));
  return AppendPredictions(answer);
}

absl::Status Responder::Retrieve(std::string_view text, Answer& answer) {
  if (retriever_ == nullptr) return Invalid("this model's task is not retrieval; use /v1/rank");
  const Retriever::Candidates candidates = retriever_->Current();
  SHOAL_ASSIGN_OR_RETURN(const RetrievalRequest request,
                         RetrievalRequest::Parse(text, saved_, *candidates.catalog));
  SHOAL_RETURN_IF_ERROR(rows_.Begin(request.query, JsonRecords::Kind::kQuery));
  SHOAL_RETURN_IF_ERROR(ReadBatch());
  const absl::StatusOr<std::span<const float>> pair = scorer_.Run(records_.batch());
  if (!pair.ok()) return absl::InternalError(pair.status().message());
  const std::vector<float> query(pair->begin(), pair->begin() + std::ssize(*pair) / 2);
  if (!saved_.config().kernels().all_finite(query.data(), query.size()))
    return Invalid("the query has no finite vector; look for huge numbers");
  answer.records = 1;
  answer.ids = scorer_.unseen_ids().counts();
  // The blank candidate of a query is no id that the model lacks.
  for (size_t i = 0; i < answer.ids.size(); ++i) {
    if (id_features_[i].is_candidate) answer.ids[i].ids = answer.ids[i].unseen = 0;
  }
  return AppendBestCandidates(request, query, saved_, candidates, scorer_, records_, answer.json);
}

absl::Status Responder::Infer(std::string_view body, const std::string& name, Answer& answer) {
  SHOAL_ASSIGN_OR_RETURN(const InferRequest request,
                         InferRequest::Parse(body, features_.is_sparse(), kMostRecords));
  SHOAL_RETURN_IF_ERROR(rows_.Begin(request.records));
  std::vector<float> predictions;
  const auto keep = [&](const float* /*scores*/) {
    predictions.insert(predictions.end(), values_.begin(), values_.end());
  };
  SHOAL_RETURN_IF_ERROR(ScoreAll(keep, answer));
  answer.json = request.Answer(name, version_, objective_.outputs, predictions);
  return absl::OkStatus();
}

absl::Status Responder::ReadBatch() {
  records_.Clear();
  while (records_.size() < Scorer::kBatchSize) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, rows_.Next(Scorer::kBatchSize - records_.size()));
    if (!more) break;
    if ((records_read_ += rows_.batch().size()) > kMostRecords)
      return TooMany(kMostRecords, "record");
    if (records_read_ * objective_.outputs > kMostValues) return TooMany(kMostValues, "output");
    const RawBatch& batch = decoder_->Decode(rows_);
    if (!batch.flaws.empty()) return Invalid("%s", batch.flaws.begin()->second);
    if ((ids_read_ += batch.keys.size()) > kMostValues) return TooMany(kMostValues, "id");
    for (size_t i = 0; i < batch.size(); ++i) transformer_.Add(batch[i], records_);
  }
  return absl::OkStatus();
}

absl::Status Responder::ScoreAll(const Take& take, Answer& answer) {
  do {
    SHOAL_RETURN_IF_ERROR(ReadBatch());
    if (records_.size() == 0) break;
    const absl::StatusOr<std::span<const float>> scores =
        scorer_.Score(records_.batch(), rows_.has_context());
    if (!scores.ok()) return absl::InternalError(scores.status().message());
    for (size_t at = 0; at < scores->size(); at += objective_.outputs) {
      ++answer.records;
      objective_.Predict(&(*scores)[at], values_.data());
      if (!std::ranges::all_of(values_, [](float value) { return std::isfinite(value); }))
        return Invalid("the request, record %d: has no finite prediction; look for huge numbers",
                       answer.records);
      take(&(*scores)[at]);
    }
  } while (records_.size() == Scorer::kBatchSize);
  return absl::OkStatus();
}

absl::Status Responder::AppendPredictions(Answer& answer) {
  answer.json += R"("predictions":[)";
  const auto append = [&](const float* scores) {
    if (answer.records > 1) answer.json += ',';
    AppendPrediction(scores, answer.json);
  };
  SHOAL_RETURN_IF_ERROR(ScoreAll(append, answer));
  answer.json += "]}\n";
  return absl::OkStatus();
}

void Responder::AppendPrediction(const float* scores, std::string& json) const {
  json += R"({"prediction":)";
  if (!prediction_.classes.empty()) {
    json += Dump(prediction_.classes[prediction_.LikeliestClass(scores)]);
  } else {
    AppendNumber(values_[0], json);
  }
  for (size_t k = 0; k < output_names_.size(); ++k) {
    absl::StrAppend(&json, k == 0 ? R"(,"outputs":{)" : ",", output_names_[k], ":");
    AppendNumber(values_[k], json);
  }
  json += output_names_.empty() ? "}" : "}}";
}

}  // namespace shoal
