#include "lib/spec/spec_rules.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "lib/base/encoding.h"
#include "lib/base/location.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/evaluation_rules.h"
#include "lib/spec/label_rules.h"
#include "lib/spec/model_rules.h"
#include "lib/spec/spec.h"
#include "lib/spec/stream_rules.h"

namespace shoal {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

constexpr int kMostColumns = 100'000;
constexpr size_t kLongestRange = 200;

// Such as "C" and 26.
struct NumberedName {
  std::string stem;
  int number = 0;
  int digits = 0;
};

std::optional<NumberedName> SplitNumber(const std::string& name) {
  const size_t start = name.find_last_not_of("0123456789") + 1;
  NumberedName split{.stem = name.substr(0, start),
                     .digits = static_cast<int>(name.size() - start)};
  if (!absl::SimpleAtoi(name.substr(start), &split.number)) return std::nullopt;
  return split;
}

absl::Status CheckColumn(const std::string& path, const std::set<std::string>& known,
                         const std::string& name) {
  if (name.empty()) return Invalid("%s: a column's name may not be empty", path);
  if (known.empty() || known.contains(name)) return absl::OkStatus();
  return Invalid("%s: %s is not in spec.data.columns; %s", path, Quoted(name),
                 Suggestion(name, std::vector(known.begin(), known.end())));
}

absl::Status CompleteColumns(const std::string& path, const std::set<std::string>& known,
                             Names& used) {
  SHOAL_RETURN_IF_ERROR(ExpandRanges(path, used));
  for (const std::string& name : used) SHOAL_RETURN_IF_ERROR(CheckColumn(path, known, name));
  return absl::OkStatus();
}

absl::Status CheckBuckets(const std::string& path, const pb::FeatureSpec& feature) {
  const auto& boundaries = feature.boundaries();
  if (feature.transform() == pb::FeatureSpec::bucketize &&
      feature.has_buckets() != boundaries.empty()) {
    return Invalid("%s: bucketize needs either boundaries or buckets", path);
  }
  if (std::adjacent_find(boundaries.begin(), boundaries.end(), std::greater_equal()) !=
      boundaries.end()) {
    return Invalid("%s.boundaries: each must be above the one before", path);
  }
  return absl::OkStatus();
}

absl::Status CheckSettings(const std::string& path, const pb::FeatureSpec& feature) {
  const auto is = [&](auto... types) { return ((feature.type() == types) || ...); };
  using Feature = pb::FeatureSpec;
  const bool bucketed = feature.transform() == Feature::bucketize;
  const bool sequence = is(Feature::sequence);
  const bool has_age = std::ranges::count(feature.parts(), Feature::age) > 0;
  const bool pooled = is(Feature::categorical, Feature::cross, Feature::map);
  const std::tuple<const char*, bool, const char*> misplaced[] = {
      {"transform",
       feature.has_transform() && !is(Feature::numeric, Feature::vector) && !feature.has_as_of(),
       "numeric features, vectors and ages with an asOf"},
      {"boundaries", !feature.boundaries().empty() && !bucketed,
       "features with the transform bucketize"},
      {"buckets", feature.has_buckets() && !bucketed, "features with the transform bucketize"},
      {"separator", feature.has_separator() && is(Feature::numeric, Feature::time),
       "features of ids, and vectors,"},
      {"combiner", feature.has_combiner() && !pooled, "categorical features, crosses and maps"},
      {"maxLength", feature.has_max_length() && !sequence, "sequences"},
      {"table", feature.has_table() && !pooled && !sequence && !(is(Feature::numeric) && bucketed),
       "ids and buckets"},
      {"weightColumn",
       feature.has_weight_column() && (!is(Feature::categorical) || feature.columns_size() > 1),
       "categorical features of one column"},
      {"keepIds", feature.has_keep_ids() && !pooled && !sequence && !is(Feature::time),
       "features of ids"},
      {"size", feature.has_size() && !is(Feature::vector), "vectors"},
      {"parts", !feature.parts().empty() && !is(Feature::time), "times"},
      {"asOf", feature.has_as_of() && !has_age, "times with the part age"}};
  for (const auto& [field, is_misplaced, owners] : misplaced) {
    if (is_misplaced) return Invalid("%s.%s: only %s have it; remove it", path, field, owners);
  }
  if (feature.has_separator() && feature.separator().empty())
    return Invalid("%s.separator: may not be empty", path);
  if (feature.type() == pb::FeatureSpec::cross && feature.columns_size() < 2)
    return Invalid("%s.columns: a cross needs two or more", path);
  if (sequence && !feature.has_max_length())
    return Invalid("%s.maxLength: is required for a sequence", path);
  if (is(Feature::vector) && !feature.has_size())
    return Invalid("%s.size: is required for a vector", path);
  if (is(Feature::vector) && bucketed)
    return Invalid("%s.transform: a vector cannot be bucketized", path);
  if (std::ssize(std::set(feature.parts().begin(), feature.parts().end())) < feature.parts_size())
    return Invalid("%s.parts: has one twice; keep one", path);
  return CheckBuckets(path, feature);
}

void FillDefaults(pb::FeatureSpec& feature) {
  if (feature.type() == pb::FeatureSpec::numeric || feature.type() == pb::FeatureSpec::vector)
    feature.set_transform(feature.transform());
  if (feature.type() == pb::FeatureSpec::time && feature.parts().empty()) {
    feature.add_parts(pb::FeatureSpec::hour);
    feature.add_parts(pb::FeatureSpec::weekday);
  }
}

absl::Status CompleteFeatures(const std::set<std::string>& known,
                              const std::vector<std::string>& labels, pb::DataSpec& data) {
  std::set<std::pair<size_t, std::string>> seen;  // A hash of the settings, and a column.
  int64_t columns = 0;
  for (int i = 0; i < data.features_size(); ++i) {
    pb::FeatureSpec& feature = *data.mutable_features(i);
    const std::string path = absl::StrFormat("spec.data.features[%d]", i);
    SHOAL_RETURN_IF_ERROR(CompleteColumns(path + ".columns", known, *feature.mutable_columns()));
    SHOAL_RETURN_IF_ERROR(CheckSettings(path, feature));
    if (feature.has_weight_column())
      SHOAL_RETURN_IF_ERROR(CheckColumn(path + ".weightColumn", known, feature.weight_column()));
    if (feature.has_as_of())
      SHOAL_RETURN_IF_ERROR(CheckColumn(path + ".asOf", known, feature.as_of()));
    FillDefaults(feature);
    if ((columns += int64_t{feature.columns_size()} * std::max(1, feature.size())) > kMostColumns)
      return Invalid("%s: makes more than %s features in all", path, WithCommas(kMostColumns));

    pb::FeatureSpec settings = feature;
    if (feature.type() != pb::FeatureSpec::cross) settings.clear_columns();
    const size_t kind = std::hash<std::string>()(settings.SerializeAsString());
    for (const std::string& column : feature.columns()) {
      if (std::ranges::any_of(labels, [&](const std::string& label) {
            return absl::EqualsIgnoreCase(column, label);
          })) {
        return Invalid("%s.columns: %s is the label, and cannot be a feature too", path,
                       Quoted(column));
      }
      if (!seen.emplace(kind, column).second)
        return Invalid("%s.columns: %s is already such a feature; keep one", path, Quoted(column));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOutput(const std::string& output) {
  if (output.find("://") == std::string::npos || (IsOnS3(output) && !WithoutScheme(output).empty()))
    return CheckLocation("spec.output", output);
  return Invalid("spec.output: %s is neither a path nor like s3://BUCKET/PATH", Quoted(output));
}

// libsvm and libffm, which the manifest shows by naming no columns.
absl::Status CheckSparse(const pb::JobSpec& spec) {
  const pb::DataSpec& data = spec.data();
  if (!spec.model().heads().empty() || IsRetrieval(spec))
    return Invalid("spec.data.features: is required, since heads and retrieval need columns");
  for (const auto& [field, is_set] : {std::pair{"label.columns", !data.label().columns().empty()},
                                      {"features", !data.features().empty()},
                                      {"columns", !data.columns().empty()},
                                      {"weightColumn", data.has_weight_column()},
                                      {"holdout", data.has_holdout()},
                                      {"separator", data.has_separator()}}) {
    if (is_set)
      return Invalid(
          "spec.data.%s: libsvm and libffm have no columns; remove it, or give label.columns and "
          "features for another format",
          field);
  }
  return absl::OkStatus();
}

absl::Status CheckHoldout(const pb::DataSpec& data) {
  if (!data.has_holdout()) return absl::OkStatus();
  if (data.has_eval_fraction() || !data.eval().empty()) {
    return Invalid("spec.data.holdout: cannot go with spec.data.%s; keep one of them",
                   data.has_eval_fraction() ? "evalFraction" : "eval");
  }
  if (data.holdout().has_from() != data.holdout().has_fraction()) return absl::OkStatus();
  return Invalid("spec.data.holdout: needs either from, for a time, or fraction, for groups");
}

// The columns that are named outside spec.data.features.
absl::Status CheckOtherColumns(const std::set<std::string>& known, const pb::JobSpec& spec) {
  const pb::DataSpec& data = spec.data();
  absl::Status status;
  const auto check = [&](bool is_set, const std::string& path, const std::string& name) {
    if (is_set) status.Update(CheckColumn(path, known, name));
  };
  check(data.has_weight_column(), "spec.data.weightColumn", data.weight_column());
  check(data.has_holdout(), "spec.data.holdout.column", data.holdout().column());
  check(spec.evaluation().has_group_by(), "spec.evaluation.groupBy", spec.evaluation().group_by());
  for (const std::string& column : spec.evaluation().segments())
    check(true, "spec.evaluation.segments", column);
  for (int i = 0; i < spec.model().heads_size(); ++i)
    check(true, absl::StrFormat("spec.model.heads[%d].label", i), spec.model().heads(i).label());
  return status;
}

absl::Status CompleteData(pb::JobSpec& spec) {
  pb::DataSpec& data = *spec.mutable_data();
  SHOAL_RETURN_IF_ERROR(CheckHoldout(data));
  for (const auto& entry : data.train())
    SHOAL_RETURN_IF_ERROR(CheckLocation("spec.data.train", entry));
  for (const auto& entry : data.eval())
    SHOAL_RETURN_IF_ERROR(CheckLocation("spec.data.eval", entry));
  if (data.has_eval_fraction() && !data.eval().empty()) {
    return Invalid("spec.data.evalFraction: cannot go with spec.data.eval; keep one of them");
  }
  SHOAL_RETURN_IF_ERROR(Within("spec.data.encoding", Transcoder::From(data.encoding()).status()));
  SHOAL_RETURN_IF_ERROR(CompleteSeparator("spec.data.separator", data));
  const bool names_none = data.label().columns().empty() && data.features().empty();
  if (data.has_format()
          ? data.format() == pb::DataSpec::libsvm || data.format() == pb::DataSpec::libffm
          : names_none)
    return CheckSparse(spec);
  if (data.label().columns().empty() && spec.model().heads().empty() && !IsRetrieval(spec))
    return Invalid("spec.data.label.columns: is required");
  if (data.features().empty())
    return Invalid("spec.data.features: is required, and may not be empty");
  SHOAL_RETURN_IF_ERROR(ExpandRanges("spec.data.columns", *data.mutable_columns()));
  const std::set<std::string> known(data.columns().begin(), data.columns().end());
  SHOAL_RETURN_IF_ERROR(
      CompleteColumns("spec.data.label.columns", known, *data.mutable_label()->mutable_columns()));
  SHOAL_RETURN_IF_ERROR(CheckOtherColumns(known, spec));
  std::vector<std::string> labels(data.label().columns().begin(), data.label().columns().end());
  for (const pb::HeadSpec& head : spec.model().heads()) labels.push_back(head.label());
  return CompleteFeatures(known, labels, data);
}

absl::Status CheckPs(const pb::PsSpec& ps) {
  constexpr int kMostPs = 4096;
  if (ps.autoscale().max_replicas() > kMostPs) {
    return Invalid("spec.ps.autoscale.maxReplicas: must be at most %d, but is %d", kMostPs,
                   ps.autoscale().max_replicas());
  }
  for (const auto& [field, count] : {std::pair{"replicas", ps.replicas()},
                                     {"autoscale.maxReplicas", ps.autoscale().max_replicas()}}) {
    if (!ps.has_partitions() || count <= ps.partitions()) continue;
    return Invalid("spec.ps.%s: %d ps cannot share %s; raise spec.ps.partitions", field, count,
                   Counted(ps.partitions(), "partition"));
  }
  return absl::OkStatus();
}

absl::Status CompleteAutoscale(const char* role, pb::AutoscaleSpec& bounds) {
  if (!bounds.has_min_replicas()) bounds.set_min_replicas(1);
  if (bounds.min_replicas() <= bounds.max_replicas()) return absl::OkStatus();
  return Invalid("spec.%s.autoscale.minReplicas: is %d, which is above maxReplicas, %d", role,
                 bounds.min_replicas(), bounds.max_replicas());
}

absl::Status CompleteScaling(pb::JobSpec& spec) {
  if (spec.worker().has_autoscale()) {
    if (!spec.has_data()) {
      return Invalid(
          "spec.worker.autoscale: goes by the records trained, and this job has no spec.data; "
          "remove it");
    }
    SHOAL_RETURN_IF_ERROR(CompleteAutoscale("worker", *spec.mutable_worker()->mutable_autoscale()));
  }
  if (spec.ps().has_autoscale())
    SHOAL_RETURN_IF_ERROR(CompleteAutoscale("ps", *spec.mutable_ps()->mutable_autoscale()));
  return CheckPs(spec.ps());
}

absl::Status CheckSecurity(const pb::SecuritySpec& security) {
  if (!security.has_tls_secret()) return absl::OkStatus();
  if (security.tls_secret().empty()) return Invalid("spec.security.tlsSecret: may not be empty");
  if (security.mutual_tls()) return absl::OkStatus();
  return Invalid("spec.security.tlsSecret: is only used with mutualTls; set that to true");
}

absl::Status CheckHeader(const pb::Job& job) {
  if (job.api_version() != "shoal.dev/v1") {
    return Invalid("apiVersion: must be shoal.dev/v1, but is %s", Quoted(job.api_version()));
  }
  if (job.kind() != "ShoalJob") {
    return Invalid("kind: must be ShoalJob, but is %s", Quoted(job.kind()));
  }
  // Names of pods and Services are made from it, and must stay DNS labels.
  constexpr size_t kLongestName = 50;
  const std::string& name = job.metadata().name();
  if (name.empty() || name.size() > kLongestName || !absl::ascii_islower(name.front()) ||
      name.back() == '-' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    return Invalid(
        "metadata.name: %s must be at most %d lower-case letters, digits and hyphens, "
        "begin with a letter and not end with a hyphen",
        Quoted(name), kLongestName);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckLocation(const std::string& path, const std::string& location) {
  if (location.empty()) return Invalid("%s: a path may not be empty", path);
  if (location.find("://") == std::string::npos ||
      (IsRemote(location) && !WithoutScheme(location).empty()))
    return absl::OkStatus();
  return Invalid("%s: %s is neither a path nor like s3://BUCKET/PATH, gs://... or az://...", path,
                 Quoted(location));
}

absl::Status CompleteSeparator(const std::string& path, pb::DataSpec& data) {
  if (data.separator() == "\\t") data.set_separator("\t");
  constexpr size_t kLongestSeparator = 8;
  if (const std::string& separator = data.separator();
      data.has_separator() &&
      (separator.empty() || separator.size() > kLongestSeparator ||
       separator.find_first_of(std::string("\"\r\n\0", 4)) != std::string::npos ||
       !IsAscii(separator))) {
    return Invalid(
        "%s: must be up to 8 ASCII characters, with no quote or line break, "
        "but is %s",
        path, Quoted(data.separator()));
  }
  return absl::OkStatus();
}

absl::Status ExpandRanges(const std::string& path, Names& names) {
  Names expanded;
  for (const std::string& name : names) {
    if (name.empty()) return Invalid("%s: a column's name may not be empty", path);
    const size_t dots = name.find("..");
    const auto first = SplitNumber(name.substr(0, dots));
    const auto last = dots == std::string::npos ? std::nullopt : SplitNumber(name.substr(dots + 2));
    if (!first || !last) {
      *expanded.Add() = name;
      continue;
    }
    if (first->stem != last->stem || first->number > last->number) {
      return Invalid("%s: %s is not a range; write one like C1..C26, from low to high", path,
                     Quoted(name));
    }
    if (name.size() > kLongestRange) {
      return Invalid("%s: the range %s is longer than %d characters", path, Quoted(name),
                     kLongestRange);
    }
    if (last->number - first->number >= kMostColumns - expanded.size()) {
      return Invalid("%s: %s makes more than %s columns", path, Quoted(name),
                     WithCommas(kMostColumns));
    }
    for (int64_t number = first->number; number <= last->number; ++number) {
      *expanded.Add() = absl::StrFormat("%s%0*d", first->stem, first->digits, number);
    }
  }
  std::set<std::string> seen;
  for (const std::string& name : expanded) {
    if (!seen.insert(name).second) return Invalid("%s: %s is listed twice", path, Quoted(name));
  }
  names = std::move(expanded);
  return absl::OkStatus();
}

absl::Status CompleteAndCheck(pb::Job& job) {
  SHOAL_RETURN_IF_ERROR(CheckHeader(job));
  pb::JobSpec& spec = *job.mutable_spec();
  if (!spec.has_output()) spec.set_output("runs/" + job.metadata().name());
  SHOAL_RETURN_IF_ERROR(CheckOutput(spec.output()));
  if (!spec.has_data() && !IsCustom(spec)) return Invalid("spec.data: is required");
  SHOAL_RETURN_IF_ERROR(CheckStream(spec));
  SHOAL_RETURN_IF_ERROR(CompleteLayers(spec));
  if (spec.has_data()) SHOAL_RETURN_IF_ERROR(CompleteData(spec));
  SHOAL_RETURN_IF_ERROR(CheckLabels(spec));
  if (spec.training().has_warm_start()) {
    SHOAL_RETURN_IF_ERROR(
        CheckLocation("spec.training.warmStart.from", spec.training().warm_start().from()));
  }
  SHOAL_RETURN_IF_ERROR(CompleteModel(spec));
  SHOAL_RETURN_IF_ERROR(CompleteTraining(spec));
  SHOAL_RETURN_IF_ERROR(CompleteEvaluation(spec));
  SHOAL_RETURN_IF_ERROR(CheckSecurity(spec.security()));
  return CompleteScaling(spec);
}

}  // namespace shoal
