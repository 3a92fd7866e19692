#include "serve/saved_model.h"

#include "absl/strings/str_join.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/kept_ids.h"
#include "lib/checkpoint/rollback.h"
#include "lib/data/features/transformer.h"
#include "lib/model/isa.h"
#include "lib/spec/evaluation_rules.h"

namespace shoal {
namespace {

std::string NumberOf(const pb::CommitRecord& commit_record) {
  return std::to_string(commit_record.checkpoint().number());
}

pb::CommitRecord With(const pb::Checkpoint& checkpoint, pb::CommitRecord commit_record) {
  *commit_record.mutable_checkpoint() = checkpoint;
  return commit_record;
}

pb::CommitRecord WithFinalModel(const pb::CommitRecord& finished) {
  pb::CommitRecord commit_record = With(FinalModelOf(finished), finished);
  if (!finished.best_source().empty())
    *commit_record.mutable_blueprint()->mutable_layout()->mutable_source() = finished.best_source();
  return commit_record;
}

// A finished job's commit record, with this checkpoint and no stored file. It has no incarnation,
// since no master writes it, and that is how a job knows not to resume from it.
pb::CommitRecord OfModelAlone(const pb::CommitRecord& source) {
  pb::CommitRecord alone;
  alone.set_number(1);
  alone.set_job_id(source.job_id());
  alone.set_isa(source.isa());
  alone.set_epochs_done(source.job().spec().training().epochs());
  alone.set_version_done(source.checkpoint().version());
  *alone.mutable_job() = source.job();
  *alone.mutable_files() = source.files();
  for (pb::DataFile& file : *alone.mutable_files()) file.clear_ids();
  *alone.mutable_blueprint() = source.blueprint();
  *alone.mutable_checkpoint() = source.checkpoint();
  for (pb::Snapshot& snapshot : *alone.mutable_checkpoint()->mutable_snapshots())
    snapshot.clear_files();
  if (source.has_stream()) {
    alone.mutable_stream()->set_is_caught_up(true);
    Publish(alone);
  }
  return alone;
}

// Snapshots hold floats however the ps kept their rows.
pb::JobSpec WithFloatRows(pb::JobSpec spec) {
  spec.mutable_training()->clear_precision();
  return spec;
}

// The commit records that may answer to `checkpoint`, best first. Only "latest" has a second
// choice.
absl::StatusOr<std::vector<pb::CommitRecord>> Candidates(const Output& output,
                                                         const std::string& checkpoint) {
  SHOAL_ASSIGN_OR_RETURN(Output::Contents contents, output.Read());
  std::vector<pb::CommitRecord>& all = contents.commit_records;
  std::erase_if(
      all, [](const pb::CommitRecord& commit_record) { return !commit_record.has_checkpoint(); });
  const bool is_stream = !all.empty() && all.front().has_stream();
  const bool has_final = is_stream || (!all.empty() && IsFinished(all.front()));
  if (!contents.damage.empty() && (all.empty() || (checkpoint.empty() && !has_final))) {
    return contents.damage.front();
  }
  for (const absl::Status& damage : contents.damage) LogWarning("%s", damage.message());
  if (all.empty()) {
    return Error(absl::StatusCode::kNotFound, "%s holds no model; %s", output.folder(),
                 contents.highest_number > 0 ? "its job has not saved a checkpoint"
                                             : "give the folder that is a job's output");
  }
  if (checkpoint == "latest") return all;
  if (checkpoint.empty() && is_stream) {
    SHOAL_ASSIGN_OR_RETURN(pb::CommitRecord published, FindPublished(all));
    return std::vector{std::move(published)};
  }
  if (checkpoint.empty()) {
    if (has_final) return std::vector{WithFinalModel(all.front())};
    return Error(absl::StatusCode::kFailedPrecondition,
                 "%s has no final model, because its job has not finished; resume the job, or add "
                 "--checkpoint latest",
                 output.folder());
  }
  std::vector<std::string> kept;
  for (const pb::NamedCheckpoint& named : all.front().saved()) {
    if (named.name() == checkpoint) return std::vector{With(named.checkpoint(), all.front())};
    kept.push_back(Quoted(named.name()));
  }
  for (const pb::CommitRecord& commit_record : all) {
    if (NumberOf(commit_record) == checkpoint) return std::vector{commit_record};
    kept.push_back(NumberOf(commit_record));
  }
  return Error(absl::StatusCode::kNotFound, "%s has no checkpoint %s; it keeps %s", output.folder(),
               Quoted(checkpoint), absl::StrJoin(kept, ", "));
}

}  // namespace

absl::Status SavedModel::Choose(const Output& output, const std::string& checkpoint,
                                const std::function<absl::Status(const pb::CommitRecord&)>& load) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<pb::CommitRecord> candidates,
                         Candidates(output, checkpoint));
  absl::Status loaded;
  for (const pb::CommitRecord& commit_record : candidates) {
    if (!loaded.ok())
      LogWarning("%s; falling back to checkpoint %s", loaded.message(), NumberOf(commit_record));
    loaded = load(commit_record);
    if (!absl::IsDataLoss(loaded)) return loaded;
  }
  // A running job may have retired the checkpoint while it was being read.
  if (checkpoint != "latest" && !checkpoint.empty()) return loaded;
  SHOAL_ASSIGN_OR_RETURN(const auto now, Candidates(output, checkpoint));
  return NumberOf(now.front()) == NumberOf(candidates.front()) ? loaded
                                                               : Choose(output, checkpoint, load);
}

absl::StatusOr<SavedModel> SavedModel::Load(const Output& output, const std::string& checkpoint) {
  absl::StatusOr<SavedModel> model;
  SHOAL_RETURN_IF_ERROR(Choose(output, checkpoint, [&](const pb::CommitRecord& commit_record) {
    return (model = LoadFrom(output, commit_record)).status();
  }));
  return model;
}

absl::StatusOr<SavedModel::Choices> SavedModel::List(const Output& output) {
  // A stream is asked many times a second, and the newest commit record is mostly all that it
  // takes.
  SHOAL_ASSIGN_OR_RETURN(Output::Contents contents, output.Read(/*most_commit_records=*/1));
  std::vector<pb::CommitRecord>& all = contents.commit_records;
  if (!FindPublished(all).ok()) {
    SHOAL_ASSIGN_OR_RETURN(contents, output.Read());
  }
  if (!all.empty() && all.front().has_stream()) {
    absl::StatusOr<pb::CommitRecord> published = FindPublished(all);
    all.clear();
    if (published.ok()) all.push_back(*std::move(published));
  }
  std::erase_if(
      all, [](const pb::CommitRecord& commit_record) { return !commit_record.has_checkpoint(); });
  if (!all.empty() && IsFinished(all.front()) && all.front().has_best())
    all.insert(all.begin(), WithFinalModel(all.front()));
  return Choices{std::move(all), contents.damage.empty() ? absl::OkStatus() : contents.damage[0]};
}

absl::StatusOr<SavedModel> SavedModel::WithoutWeights(const pb::CommitRecord& commit_record) {
  // A sync job's own instruction set gives its very bits, but any set gives its predictions.
  absl::StatusOr<Isa> isa = ChooseIsa(commit_record.isa());
  if (!isa.ok()) isa = ChooseIsa();
  SHOAL_RETURN_IF_ERROR(isa.status());
  SavedModel model(commit_record, *isa->kernels);
  model.instruction_set_ = isa->name;
  return model;
}

absl::StatusOr<SavedModel> SavedModel::LoadFrom(const Output& output,
                                                const pb::CommitRecord& commit_record) {
  SHOAL_ASSIGN_OR_RETURN(SavedModel model, WithoutWeights(commit_record));
  SHOAL_RETURN_IF_ERROR(model.LoadPartitions(output));
  SHOAL_RETURN_IF_ERROR(model.LoadCatalog(output));
  SHOAL_RETURN_IF_ERROR(model.LoadKeptIds(output));
  return model;
}

absl::Status SavedModel::LoadKeptIds(const Output& output) {
  if (ListsCandidatesAsTheyCome(commit_record_)) {
    SHOAL_ASSIGN_OR_RETURN(const Catalog all, ReadStreamCandidates(output, commit_record_));
    // Their order in the files depends on when those were merged.
    catalog_ = std::make_shared<Catalog>(
        all.Without(FindEvicted(all, spec(), [this](Key key) { return HasRow(key); }))
            .SortedById());
  }
  if (std::ranges::none_of(spec().data().features(), &pb::FeatureSpec::keep_ids))
    return absl::OkStatus();
  absl::flat_hash_set<Key> met;
  return ReadIdFiles(output, IdFilesOf(commit_record_), [&](const pb::KeptIds& some) {
    if (some.are_candidates()) return;
    kept_ids_.emplace_back().set_table(some.table());
    for (const pb::KeptIds::Id& id : some.ids()) {
      if (HasRow(id.key()) && met.insert(id.key()).second) *kept_ids_.back().add_ids() = id;
    }
  });
}

absl::Status SavedModel::LoadCatalog(const Output& output) {
  if (!commit_record_.has_catalog()) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(Catalog catalog, output.ReadCatalog(commit_record_.catalog(), settings()));
  catalog_ = std::make_shared<Catalog>(std::move(catalog));
  return absl::OkStatus();
}

void SavedModel::SetCatalog(const pb::Candidates& candidates) {
  auto catalog = std::make_shared<Catalog>(settings());
  catalog->Merge(candidates);
  catalog_ = std::move(catalog);
}

absl::Status SavedModel::Save(const Output& output, const std::stop_token& stop) {
  pb::CommitRecord alone = OfModelAlone(commit_record_);
  const Serial attempt = alone.checkpoint().attempt();
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         output.CreateSnapshot(Output::SnapshotName(0, 0, attempt)));
  for (int id = 0; id < config_->partitions(); ++id) {
    partitions_[id].Pin(SnapshotKind::kBase);
    for (pb::SnapshotRecord record; partitions_[id].NextPinned(record);) {
      if (stop.stop_requested()) return absl::CancelledError("interrupted; nothing was saved");
      SHOAL_RETURN_IF_ERROR(writer.Append(record));
    }
    partitions_[id].Unpin();
    pb::StoredFile& section = *alone.mutable_checkpoint()->mutable_snapshots(id)->add_files();
    section = writer.EndSection();
    section.set_attempt(attempt);
  }
  SHOAL_RETURN_IF_ERROR(writer.Publish());
  if (catalog_) {
    SHOAL_ASSIGN_OR_RETURN(*alone.mutable_catalog(), output.WriteCatalog(*catalog_, attempt));
  }
  IdWriter ids(output, absl::StrFormat("ids-%x", attempt));
  for (const pb::KeptIds& some : kept_ids_) ids.AddSome(some, [](Key /*key*/) { return true; });
  SHOAL_ASSIGN_OR_RETURN(const pb::StoredFile id_file, ids.Finish());
  if (!id_file.name().empty()) *alone.add_id_files() = id_file;
  return output.Commit(alone);
}

SavedModel::SavedModel(pb::CommitRecord commit_record, const Kernels& kernels)
    : commit_record_(std::move(commit_record)),
      config_(std::make_shared<StoreConfig>(WithFloatRows(spec()), commit_record_.blueprint(),
                                            kernels)),
      dense_(config_->dense().size()) {}

ModelSettings SavedModel::settings() const {
  ModelSettings settings =
      SettingsOf(spec(), commit_record_.blueprint().statistics(), instruction_set_);
  settings.entry_point.folder = commit_record_.blueprint().folder();
  return settings;
}

absl::Status SavedModel::SetEvaluation(const pb::EvaluationSpec& evaluation) {
  *commit_record_.mutable_job()->mutable_spec()->mutable_evaluation() = evaluation;
  return CheckEvaluation(spec());
}

std::vector<std::string> SavedModel::OutputNames() const {
  std::vector<std::string> of_heads;
  for (size_t label = 0; const pb::HeadSpec& head : spec().model().heads()) {
    const pb::Statistics::Classes classes = ClassesOf(statistics(), label++);
    for (const std::string& name : classes.names()) of_heads.push_back(head.name() + "_" + name);
    if (classes.names().empty()) of_heads.push_back(head.name());
  }
  if (!of_heads.empty()) return of_heads;
  if (objective().outputs == 1) return {};
  const auto& classes = statistics().classes();
  const auto& names = classes.empty() ? spec().data().label().columns() : classes;
  return {names.begin(), names.end()};
}

absl::Status SavedModel::LoadPartitions(const Output& output) {
  for (int id = 0; id < config_->partitions(); ++id) {
    Partition& partition = partitions_.emplace_back(config_, id);
    SHOAL_RETURN_IF_ERROR(
        output.ReadSnapshot(commit_record_.checkpoint().snapshots(id),
                            [&](const auto& record) { return partition.Load(record); }));
    config_->dense().CopyIn(id, partition.dense_weights().data(), dense_);
  }
  return absl::OkStatus();
}

bool SavedModel::HasRow(Key key) const {
  const Partition& partition = partitions_[PartitionOf(key, config_->partitions())];
  for (int table = 0; table < config_->tables(); ++table) {
    if (partition.table(table).Find(key) != Table::kAbsent) return true;
  }
  return false;
}

void SavedModel::Read(int table, const KeySet& keys, std::vector<float>& rows) const {
  const size_t width = config_->width(table);
  rows.resize(keys.keys().size() * width);
  for (int id = 0; id < config_->partitions(); ++id) {
    if (keys.count(id) == 0) continue;  // Most have none, for a single record.
    partitions_[id].Read(table, keys.keys().subspan(keys.begin(id), keys.count(id)),
                         Partition::Missing::kZeros, rows.data() + keys.begin(id) * width);
  }
}

}  // namespace shoal
