#include "lib/checkpoint/warm_start.h"

#include <algorithm>
#include <set>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/carried_statistics.h"
#include "lib/checkpoint/kept_ids.h"
#include "lib/checkpoint/rollback.h"
#include "lib/checkpoint/snapshot_converter.h"
#include "lib/data/features/features.h"
#include "lib/model/layers/tables.h"
#include "lib/model/settings.h"
#include "lib/spec/optimizer_rules.h"
#include "lib/spec/spec.h"
#include "lib/variables/elements.h"

namespace shoal {
namespace {

constexpr const char* kBlame = "shoal.dev/warm-start";

absl::Status Blamed(const absl::Status& error) {
  if (absl::IsUnavailable(error)) return error;  // An outage is waited out.
  absl::Status blamed = Invalid("spec.training.warmStart.from: %s", error.message());
  blamed.SetPayload(kBlame, {});
  return blamed;
}

using Outcome = VariableMatch::Outcome;

std::string Listed(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kMostShown); ++i) shown.push_back(Quoted(names[i]));
  if (names.size() > kMostShown)
    shown.push_back(absl::StrCat("and ", names.size() - kMostShown, " more"));
  return absl::StrJoin(shown, ", ");
}

std::vector<std::string> Unused(const pb::ModelLayout& source,
                                const std::vector<VariableMatch>& matches) {
  std::set<const pb::Variable*> used;
  for (const VariableMatch& match : matches) used.insert(match.from.variable);
  std::vector<std::string> names;
  for (const auto& [name, place] : PlacesOf(source)) {
    if (!used.contains(place.variable)) names.push_back(name);
  }
  return names;
}

std::string WhyAfresh(const VariableMatch& match, const std::string& source) {
  if (match.outcome == Outcome::kLacking) return source + " lacks it";
  if (match.outcome == Outcome::kOtherFeatures)
    return absl::StrFormat("it is for other features or outputs in %s", source);
  return absl::StrFormat("it has the shape %s in %s, and %s here",
                         ShapeText(View(match.from.variable->shape())), source,
                         ShapeText(View(match.to.variable->shape())));
}

const pb::TableSpec* FrozenWithoutFile(const pb::JobSpec& spec, const std::string& variable) {
  for (const pb::TableSpec& table : spec.model().tables()) {
    if (table.frozen() && !table.has_from() &&
        variable == StoredNameOf(table.name()) + "/embeddings")
      return &table;
  }
  return nullptr;
}

// One file of an index speaks for all. A lost index is like one that had too many keys to list.
absl::StatusOr<pb::SparseValues> ValuesSeenBy(const pb::CommitRecord& source,
                                              const Output& output) {
  absl::StatusOr<pb::DataIndex> index =
      source.has_index() ? output.ReadIndex(source.index()) : pb::DataIndex();
  if (absl::IsUnavailable(index.status())) return index.status();
  if (!index.ok()) index.emplace();
  for (const pb::FileIndex& file : index->files()) {
    if (file.has_sparse_values()) return file.sparse_values();
  }
  pb::SparseValues unknown;
  unknown.set_keys_overflowed(true);
  return unknown;
}

bool HaveSameCandidates(const pb::CommitRecord& source, const pb::CommitRecord& own) {
  if (!IsRetrieval(source.job().spec())) return false;
  const FeatureMatch match(source, own.job().spec(), own.blueprint().statistics());
  const auto describe = [](const pb::CommitRecord& job, const auto& numbers, const auto& ids) {
    const ModelSettings settings = SettingsOf(job.job().spec(), job.blueprint().statistics());
    std::vector<std::string> parts = {job.job().spec().model().candidate(0)};
    for (const int number : settings.candidate_numerics) parts.push_back(numbers[number].meaning);
    for (size_t i = 0; i < ids.size(); ++i) {
      if (settings.ids[i].is_candidate) parts.push_back(ids[i].meaning + ids[i].settings);
    }
    return parts;
  };
  return describe(source, match.numbers.before, match.ids.before) ==
         describe(own, match.numbers.now, match.ids.now);
}

}  // namespace

absl::StatusOr<WarmStart> WarmStart::Find(FileSystem& files, const pb::JobSpec& spec) {
  const Output output(files, spec.training().warm_start().from());
  const absl::StatusOr<Output::Contents> contents = output.Read();
  if (!contents.ok()) return Blamed(contents.status());
  if (!contents->damage.empty()) return Blamed(contents->damage.front());
  if (contents->commit_records.empty())
    return Blamed(
        Invalid("%s holds no model; give the folder that is a job's output", output.folder()));
  absl::StatusOr<pb::CommitRecord> source = contents->commit_records.front();
  if (IsStream(source->job().spec())) {
    source = FindPublished(contents->commit_records);
  } else if (!IsFinished(*source)) {
    source = Invalid("the job in %s has not finished; run it to its end first", output.folder());
  }
  if (!source.ok()) return Blamed(source.status());
  WarmStart found(output, *std::move(source), spec);
  if (Features(spec).is_sparse()) {
    SHOAL_ASSIGN_OR_RETURN(found.seen_, ValuesSeenBy(found.source_, output));
  }
  return found;
}

bool WarmStart::Blames(const absl::Status& error) { return error.GetPayload(kBlame).has_value(); }

absl::StatusOr<pb::Statistics> WarmStart::CarryOver(pb::Statistics own) const {
  const pb::SparseValues seen = own.sparse_scales().indices().empty() ? pb::SparseValues() : seen_;
  absl::StatusOr<pb::Statistics> carried = CarryStatistics(source_, spec_, std::move(own), seen);
  if (!carried.ok()) return Blamed(carried.status());
  return carried;
}

absl::StatusOr<std::vector<std::string>> WarmStart::Fit(pb::Blueprint& blueprint) const {
  const FeatureMatch features(source_, spec_, blueprint.statistics());
  std::vector<std::string> warnings;
  bool carries_any = false;
  bool carries_dense = false;
  const std::vector<VariableMatch> matches = MatchVariables(source_, spec_, blueprint, features);
  for (const VariableMatch& match : matches) {
    if (match.outcome == Outcome::kCarried) {
      carries_any = true;
      carries_dense = carries_dense || match.to.table < 0;
      NoteSteps(match.from.variable->part(), match.to.variable->part(), blueprint);
    } else if (match.outcome == Outcome::kOtherShape && match.to.table >= 0) {
      return Blamed(Invalid(
          "a row of %s has the shape %s in %s, and %s here; give spec.model that job's sizes",
          match.name, ShapeText(View(match.from.variable->shape())), output_.folder(),
          ShapeText(View(match.to.variable->shape()))));
    } else if (const pb::TableSpec* table = FrozenWithoutFile(spec_, match.name)) {
      return Blamed(
          Invalid("the frozen table %s would stay empty, since the job in %s did not list it in "
                  "spec.model.tables; do not freeze it, or give it vectors `from` a file",
                  Quoted(table->name()), output_.folder()));
    } else {
      warnings.push_back(absl::StrFormat("%s starts afresh, since %s", match.name,
                                         WhyAfresh(match, output_.folder())));
    }
  }
  if (!carries_any)
    return Blamed(Invalid("the model in %s has none of this one's variables", output_.folder()));
  if (const auto unused = Unused(source_.blueprint().layout(), matches); !unused.empty())
    warnings.push_back(
        absl::StrFormat("this model has no place for %s of %s", Listed(unused), output_.folder()));
  const std::vector<std::string> added = features.Added();
  const std::vector<std::string> removed = features.Removed();
  if (IsUsersModel(spec_) && carries_dense && !added.empty() && !removed.empty()) {
    warnings.push_back(absl::StrFormat(
        "%s may start with weights that were trained for %s, since this model's dense weights "
        "carry over whole",
        Listed(added), Listed(removed)));
  }
  return warnings;
}

void WarmStart::NoteSteps(pb::Variable::Part from, pb::Variable::Part to,
                          pb::Blueprint& blueprint) const {
  // Adam's correction and the damping of steps go by how many the carried slots have seen.
  if (!spec_.training().warm_start().optimizer_state() ||
      OptimizerOf(from, source_.job().spec().training().optimizer()).type() !=
          OptimizerOf(to, spec_.training().optimizer()).type())
    return;
  const auto& earlier = source_.blueprint().earlier_steps();
  (*blueprint.mutable_earlier_steps())[to] =
      FinalModelOf(source_).version() + (earlier.contains(from) ? earlier.at(from) : 0);
}

std::string WarmStart::Describe(const pb::Statistics& statistics) const {
  const FeatureMatch features(source_, spec_, statistics);
  const std::vector<std::string> added = features.Added();
  const std::vector<std::string> removed = features.Removed();
  const auto all = std::ssize(features.numbers.now) + std::ssize(features.ids.now);
  std::string text = absl::StrFormat("starting from the model in %s, with %s in common",
                                     spec_.training().warm_start().from(),
                                     Counted(all - std::ssize(added), "feature"));
  if (!added.empty()) absl::StrAppend(&text, "; new: ", Listed(added));
  if (!removed.empty()) absl::StrAppend(&text, "; dropped: ", Listed(removed));
  if (!statistics.number_order().empty() || !statistics.id_order().empty())
    absl::StrAppend(&text, "; the model gets its inputs in that job's order");
  return text;
}

absl::Status WarmStart::Write(const Output& output, const pb::CommitRecord& commit_record,
                              pb::Checkpoint& checkpoint) const {
  SnapshotConverter converter(output_, source_, commit_record);
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         output.CreateSnapshot(Output::SnapshotName(0, 0, checkpoint.attempt())));
  for (int partition = 0; partition < commit_record.job().spec().ps().partitions(); ++partition) {
    const absl::Status written =
        converter.Write(partition, output, checkpoint.snapshots(partition), writer);
    SHOAL_RETURN_IF_ERROR(absl::IsDataLoss(written) ? Blamed(written) : written);
    *checkpoint.mutable_snapshots(partition)->add_files() = writer.EndSection();
  }
  return writer.Publish();
}

absl::Status WarmStart::CarryIds(const Output& output, Serial serial,
                                 pb::CommitRecord& commit_record) const {
  const Features features(spec_);
  std::set<std::string> kept;
  for (const Features::Ids& feature : features.ids()) {
    if (feature.spec->keep_ids()) kept.insert(feature.table);
  }
  const bool takes_candidates =
      ListsCandidatesAsTheyCome(commit_record) && HaveSameCandidates(source_, commit_record);
  if (kept.empty() && !takes_candidates) return absl::OkStatus();

  IdWriter writer(output, absl::StrFormat("ids-%x", serial));
  const absl::Status read = ReadIdFiles(output_, IdFilesOf(source_), [&](const pb::KeptIds& some) {
    if (some.are_candidates() ? takes_candidates : kept.contains(some.table()))
      writer.AddSome(some, [](Key /*key*/) { return true; });
  });
  if (!read.ok()) return Blamed(read);
  if (takes_candidates && source_.has_catalog()) {
    const absl::StatusOr<Catalog> catalog = output_.ReadCatalog(
        source_.catalog(), SettingsOf(source_.job().spec(), source_.blueprint().statistics()));
    if (!catalog.ok()) return Blamed(catalog.status());
    writer.AddCandidates(*catalog, features.CandidateTable());
  }
  SHOAL_ASSIGN_OR_RETURN(pb::StoredFile file, writer.Finish());
  file.set_is_merged(true);
  if (!file.name().empty()) *commit_record.add_id_files() = std::move(file);
  return absl::OkStatus();
}

}  // namespace shoal
