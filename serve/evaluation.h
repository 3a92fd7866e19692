#pragma once

#include <nlohmann/json.hpp>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/metrics.h"
#include "serve/saved_model.h"
#include "serve/unseen_ids.h"

namespace shoal {

// Of a tally of the model's scores.
inline absl::StatusOr<pb::Evaluation> EvaluationOf(const SavedModel& model, const Tally& tally) {
  if (tally.records() == 0) return Invalid("there are no records to evaluate");
  if (tally.weight() == 0) {
    return Invalid("all weights of the %s to evaluate on are 0; check the column %s",
                   Counted(tally.records(), "record"), Quoted(model.spec().data().weight_column()));
  }
  if (!tally.finite()) return Invalid("some predictions are not finite; look for huge numbers");
  pb::Evaluation evaluation;
  evaluation.set_model_version(model.commit_record().checkpoint().version());
  evaluation.set_records(tally.records());
  *evaluation.mutable_metrics() = tally.Metrics();
  return evaluation;
}

// What `shoal evaluate --json` prints.
inline nlohmann::ordered_json ReportOf(const pb::Evaluation& evaluation, const UnseenIds& unseen) {
  nlohmann::ordered_json report = ToJson(evaluation);
  report["unseenIds"] = unseen.ToJson();
  return report;
}

}  // namespace shoal
