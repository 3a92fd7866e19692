#include "cli/evaluation_text.h"

#include <algorithm>

#include <cmath>
#include "absl/strings/str_format.h"
#include "lib/base/text.h"
#include "lib/model/metrics.h"

namespace shoal::cli {
namespace {

std::string ImportancesText(const pb::Evaluation& evaluation) {
  constexpr int kLongestBar = 30;
  const auto& all = evaluation.importances();
  const pb::Metrics& change = all[0].change();
  int width = 0;
  for (const pb::Importance& one : all)
    width = std::max(width, static_cast<int>(Printable(one.feature()).size()));
  std::string text = absl::StrFormat("%s when a feature is shuffled, on %s\n",
                                     change.has_log_loss() ? "the rise in logLoss"
                                     : change.has_rmse()   ? "the rise in rmse"
                                                           : "the fall in NDCG",
                                     Counted(evaluation.records(), "record"));
  for (const pb::Importance& one : all) {
    const double share = one.importance() > 0 ? one.importance() / all[0].importance() : 0;
    const std::string bar(static_cast<size_t>(std::lround(kLongestBar * share)), '#');
    absl::StrAppendFormat(&text, "  %-*s %10.5f%s%s\n", width, Printable(one.feature()),
                          one.importance(), bar.empty() ? "" : "  ", bar);
  }
  return text;
}

}  // namespace

std::string EvaluationText(const pb::Evaluation& evaluation) {
  if (!evaluation.importances().empty()) return ImportancesText(evaluation);
  std::string text =
      absl::StrFormat("%s, on %s\n", Describe(evaluation), Counted(evaluation.records(), "record"));
  for (const pb::Segment& segment : evaluation.segments()) {
    pb::Evaluation own;
    *own.mutable_metrics() = segment.metrics();
    *own.mutable_heads() = segment.heads();
    absl::StrAppendFormat(&text, "  %s %s: %s, on %s\n", Printable(segment.column()),
                          Quoted(segment.value()), Describe(own),
                          Counted(segment.records(), "record"));
  }
  return text;
}

}  // namespace shoal::cli
