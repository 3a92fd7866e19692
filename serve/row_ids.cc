#include "serve/row_ids.h"

#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/features/buckets.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/sources/file_parts.h"
#include "serve/sorted_rows.h"

namespace shoal {
namespace {

// The job with one of its features of ids, for each of them.
std::vector<pb::JobSpec> OneFeatureEach(const pb::JobSpec& spec) {
  std::vector<pb::JobSpec> all;
  const Features features(spec);
  for (const Features::Ids& ids : features.ids()) {
    pb::FeatureSpec feature = *ids.spec;
    feature.mutable_columns()->Assign(ids.columns.begin(), ids.columns.end());
    feature.clear_weight_column();
    pb::DataSpec& data = *all.emplace_back(spec).mutable_data();
    data.clear_features();
    *data.add_features() = std::move(feature);
  }
  return all;
}

}  // namespace

RowIds::RowIds(const SavedModel& model) : model_(model) {
  if (!model.spec().has_data()) return;
  for (int table = 0; table < model.config().tables(); ++table) rows_ += CountRows(model, table);
  const Features features(model.spec());
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    if (!features.numerics()[i].is_bucketed()) continue;
    const Buckets buckets = BucketsOf(features, model.statistics(), i);
    for (size_t bucket = 0; bucket <= buckets.boundaries.size(); ++bucket)
      Note(buckets.KeyAt(bucket), buckets.table, std::to_string(bucket));
  }
  for (const pb::KeptIds& some : model.kept_ids()) {
    for (const pb::KeptIds::Id& id : some.ids()) Note(id.key(), some.table(), id.text());
  }
  if (!model.catalog()) return;
  const std::string& table = features.CandidateTable();
  for (size_t i = 0; i < model.catalog()->size(); ++i) {
    const std::string& id = model.catalog()->NameOf(i);
    Note(KeyOf(table, id), table, id);
  }
}

void RowIds::Note(Key key, std::string_view table, std::string_view id) {
  if (entries_.contains(key) || !model_.HasRow(key)) return;
  const auto [number, is_new] = table_numbers_.try_emplace(std::string(table), tables_.size());
  if (is_new) tables_.emplace_back(table);
  entries_[key] = {text_.size(), static_cast<uint32_t>(id.size()), number->second};
  text_ += id;
}

std::optional<RowIds::Origin> RowIds::Of(Key key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  const auto [begin, size, table] = found->second;
  return Origin{tables_[table], std::string_view(text_).substr(begin, size)};
}

std::vector<std::string> RowIds::OwnFiles(FileSystem& files) const {
  const auto locate = [&](const std::string& path) {
    return IsRemote(path) || path.starts_with('/')
               ? path
               : JoinPath(model_.commit_record().blueprint().folder(), path);
  };
  std::vector<std::string> paths;
  for (const pb::DataFile& file : model_.commit_record().files()) {
    if (IsFirstPart(file) && !file.for_evaluation()) paths.push_back(locate(file.path()));
  }
  const pb::StreamSpec& stream = model_.spec().data().stream();
  if (!stream.has_folder()) return paths;
  return ExpandEntries(files, std::array{locate(stream.folder())}).value_or(paths);
}

absl::Status RowIds::Find(FileSystem& files, std::span<const std::string> entries,
                          const std::stop_token& stop) {
  if (!entries.empty()) {
    if (!model_.spec().has_data())
      return Invalid("that job has no spec.data, so nothing says how to read a file for it");
    SHOAL_ASSIGN_OR_RETURN(const auto paths, ExpandEntries(files, entries));
    for (const std::string& path : paths) SHOAL_RETURN_IF_ERROR(ReadFile(files, path, stop));
    return absl::OkStatus();
  }
  absl::Status first_trouble;
  for (const std::string& path : OwnFiles(files)) {
    absl::Status read = ReadFile(files, path, stop);
    if (absl::IsCancelled(read) || absl::IsUnavailable(read)) return read;
    first_trouble.Update(read);
  }
  if (!first_trouble.ok() && !IsComplete())
    LogWarning("cannot read all of the job's data again: %s", Printable(MessageOf(first_trouble)));
  return absl::OkStatus();
}

// A list of items, say, has only some of the model's columns.
absl::Status RowIds::ReadFile(FileSystem& files, const std::string& path,
                              const std::stop_token& stop) {
  if (IsComplete()) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(path));
  absl::Status whole = ReadAs(model_.spec(), *file, path, stop);
  if (!absl::IsInvalidArgument(whole)) return whole;
  bool has_any = false;
  for (const pb::JobSpec& spec : OneFeatureEach(model_.spec())) {
    absl::Status read = ReadAs(spec, *file, path, stop);
    if (!read.ok() && !absl::IsInvalidArgument(read)) return read;
    has_any = has_any || read.ok();
  }
  return has_any ? absl::OkStatus() : whole;
}

absl::Status RowIds::ReadAs(const pb::JobSpec& spec, FileReader& file, const std::string& path,
                            const std::stop_token& stop) {
  const Features features(spec);
  SHOAL_ASSIGN_OR_RETURN(BatchStream stream,
                         BatchStream::Open(file, {path, features, Labels::kIgnored}));
  stream.ObserveIds(std::bind_front(&RowIds::Note, this), Observed::kAll);
  for (bool more = true; more && !IsComplete();) {
    if (stop.stop_requested()) return absl::CancelledError("interrupted; nothing was exported");
    SHOAL_ASSIGN_OR_RETURN(more, stream.Next());
  }
  return absl::OkStatus();
}

void RowIds::LogUnknown() const {
  int64_t unknown = 0;
  for (int t = 0; t < model_.config().tables() && !IsComplete(); ++t) {
    for (const Partition& partition : model_.partitions()) {
      const Table& table = partition.table(t);
      for (Table::Row row = 0; row < table.size(); ++row)
        unknown += entries_.contains(table.KeyAt(row)) ? 0 : 1;
    }
  }
  if (unknown == 0) return;
  LogWarning(
      "the ids of %s of the %s were not found; name files that have them, with --ids or ids=, or "
      "train with keepIds: true on their features",
      WithCommas(unknown), Counted(static_cast<int64_t>(rows_), "row"));
}

}  // namespace shoal
