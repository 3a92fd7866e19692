#include "lib/spec/metric_names.h"

namespace shoal {

std::vector<int> CutoffsOf(const pb::JobSpec& spec) {
  constexpr int kUsual = 10;
  const auto& given = spec.evaluation().k();
  return given.empty() ? std::vector{kUsual} : std::vector(given.begin(), given.end());
}

std::vector<std::string> MetricsToWatch(const pb::JobSpec& spec, pb::ModelSpec::Task task) {
  if (task == pb::ModelSpec::multiclass) return {"logLoss", "accuracy", "normalizedEntropy"};
  const bool has_groups = spec.evaluation().has_group_by();
  std::vector<std::string> names;
  if (task == pb::ModelSpec::regression) names = {"rmse", "mae"};
  if (task == pb::ModelSpec::binary) names = {"logLoss", "auc", "prAuc", "normalizedEntropy"};
  if (task == pb::ModelSpec::binary && has_groups) names.emplace_back("gauc");
  for (const int k : CutoffsOf(spec)) {
    if (task == pb::ModelSpec::retrieval || has_groups) names.push_back(NdcgName(k));
    if (task == pb::ModelSpec::retrieval) names.push_back(RecallName(k));
  }
  return names;
}

std::optional<double> MeritOf(const pb::Evaluation& evaluation, const std::string& head,
                              const std::string& metric) {
  if (!head.empty() && !evaluation.heads().contains(head)) return std::nullopt;
  const pb::Metrics& metrics = head.empty() ? evaluation.metrics() : evaluation.heads().at(head);
  if (metrics.at_k().contains(metric)) return metrics.at_k().at(metric);
  const auto* field = pb::Metrics::descriptor()->FindFieldByCamelcaseName(metric);
  if (field == nullptr || !pb::Metrics::GetReflection()->HasField(metrics, field))
    return std::nullopt;
  const bool is_loss =
      metric == "logLoss" || metric == "normalizedEntropy" || metric == "rmse" || metric == "mae";
  return (is_loss ? -1 : 1) * pb::Metrics::GetReflection()->GetDouble(metrics, field);
}

}  // namespace shoal
