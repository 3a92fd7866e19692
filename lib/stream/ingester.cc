#include "lib/stream/ingester.h"

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/data_copy.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/sources/indexer.h"
#include "lib/io/archive.h"
#include "lib/stream/kafka/message_reader.h"
#include "lib/stream/portion_ids.h"

namespace shoal {
namespace {

// The model has no output for a class that its first records lacked.
pb::JobSpec WithClasses(pb::JobSpec spec, const pb::Assignment::Ingest& task) {
  pb::ModelSpec& model = *spec.mutable_model();
  for (int label = 0; label < task.classes_size(); ++label) {
    const auto& names = task.classes(label).names();
    if (names.empty()) continue;
    *(model.heads().empty() ? model.mutable_classes()
                            : model.mutable_heads(label)->mutable_classes()) = names;
  }
  return spec;
}

}  // namespace

// The reading of one portion.
class Ingester::Ingestion {
 public:
  Ingestion(FileSystem& files, const pb::JobSpec& spec, int64_t old_records,
            const std::function<bool()>& wanted)
      : files_(files), features_(spec), old_records_(old_records), wanted_(wanted) {}

  const Features& features() const { return features_; }
  pb::Ingested& result() { return result_; }

  void Survey() { summary_.emplace(features_, /*for_evaluation=*/false); }

  absl::Status Copy(Serial serial, const pb::Statistics& statistics) {
    const std::string name = absl::StrFormat("portion-%x", serial);
    SHOAL_ASSIGN_OR_RETURN(auto file, files_.Create(PathOfCopy(features_.spec().output(), name)));
    copy_.emplace(std::move(file));
    ids_.emplace(Output(files_, features_.spec().output()), serial, features_, statistics);
    index().mutable_file()->mutable_copy()->set_name(name);
    return absl::OkStatus();
  }

  // Whatever went wrong with a file that has changed, the master will plan it anew.
  absl::Status ReadListed(const pb::DataFile& listed) {
    const int64_t before = index().records();
    absl::Status read = ReadMembers(listed);
    if (absl::IsCancelled(read) || absl::IsUnavailable(read)) return read;
    const absl::StatusOr<FileInfo> now = files_.Stat(listed.path());
    if (!absl::IsNotFound(now.status())) SHOAL_RETURN_IF_ERROR(now.status());
    result_.set_has_changed(!now.ok() || now->size != listed.size() ||
                            now->modified_nanos != listed.modified_nanos());
    result_.add_file_records(index().records() - before);
    index().set_is_unreadable(index().guessed_start() > 0 && absl::IsInvalidArgument(read));
    if (result_.has_changed() || index().is_unreadable()) return absl::OkStatus();
    // The master fails the job once the portions before this one are saved.
    if (!copy_ || !absl::IsInvalidArgument(read)) return read;
    result_.set_damage(Printable(MessageOf(read)));
    return absl::OkStatus();
  }

  absl::Status Read(BatchStream& stream) {
    const int64_t before = index().records();
    if (ids_) stream.ObserveIds(ids_->observer(), Observed::kKept);
    while (true) {
      SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next());
      if (!more) break;
      if (ids_) ids_->Add(stream.batch(), std::max<int64_t>(0, old_records_ - index().records()));
      SHOAL_RETURN_IF_ERROR(
          NoteBatch(stream, features_, summary_ ? &*summary_ : nullptr, index(), old_records_));
      if (copy_) SHOAL_RETURN_IF_ERROR(AddToCopy(stream.batch()));
      if (++batches_ % kBatchesBetweenLooks == 0 && !wanted_()) return absl::CancelledError();
    }
    // A column is absent from the portion if every source that has records lacks it.
    const auto earlier = std::exchange(*index().mutable_absent_columns(), {});
    NoteEnd(stream.reader(), index());
    auto& absent = *index().mutable_absent_columns();
    if (index().records() == before) absent = earlier;
    const auto had = std::ranges::remove_if(absent, [&](const pb::AbsentColumn& column) {
      return before > 0 && std::ranges::count(earlier, column.name(), &pb::AbsentColumn::name) == 0;
    });
    absent.erase(had.begin(), had.end());
    return absl::OkStatus();
  }

  absl::StatusOr<pb::Ingested> Finish() {
    if (summary_) summary_->WriteTo(index());
    if (copy_ && index().records() > 0 && !result_.has_changed() && !index().is_unreadable()) {
      SHOAL_RETURN_IF_ERROR(copy_->Finish().status());
      SHOAL_ASSIGN_OR_RETURN(pb::StoredFile ids, ids_.value().Finish());
      if (!ids.name().empty()) *result_.mutable_ids() = std::move(ids);
    }
    return std::move(result_);
  }

 private:
  static constexpr int kBatchesBetweenLooks = 16;

  pb::FileIndex& index() { return *result_.mutable_index(); }

  absl::Status ReadMembers(const pb::DataFile& listed) {
    if (!IsNamedLikeArchive(listed.path())) return ReadFile(listed);
    SHOAL_ASSIGN_OR_RETURN(const auto members, ExpandEntry(files_, listed.path()));
    for (const pb::DataFile& member : members) {
      if (listed.part().begin() == 0) SHOAL_RETURN_IF_ERROR(ReadFile(member));
    }
    return absl::OkStatus();
  }

  absl::Status ReadFile(const pb::DataFile& file) {
    SHOAL_ASSIGN_OR_RETURN(const auto bytes, files_.Open(file.path()));
    SHOAL_ASSIGN_OR_RETURN(BatchStream stream, BatchStream::Open(*bytes, {file.path(), features_}));
    if (file.has_part()) *index().mutable_file()->mutable_part() = file.part();
    SHOAL_ASSIGN_OR_RETURN(const bool has_records, EnterPart(*bytes, stream.reader(), index()));
    return has_records ? Read(stream) : absl::OkStatus();
  }

  absl::Status AddToCopy(const RawBatch& batch) {
    pb::Runs& runs = *result_.mutable_runs();
    if (runs.records().empty() || *runs.records().rbegin() >= kRecordsPerMark) {
      runs.add_records(0);
      runs.add_bytes(0);
    }
    const int64_t before = copy_->offset();
    SHOAL_RETURN_IF_ERROR(copy_->Add(batch));
    *runs.mutable_records()->rbegin() += static_cast<int>(batch.size());
    *runs.mutable_bytes()->rbegin() += copy_->offset() - before;
    for (size_t i = 0; features_.data().has_negative_sampling() && i < batch.size(); ++i) {
      if (batch.is_good(i) && features_.IsNegative(batch[i].labels))
        index().set_negatives(index().negatives() + 1);
    }
    return absl::OkStatus();
  }

  FileSystem& files_;
  const Features features_;
  const int64_t old_records_;
  const std::function<bool()>& wanted_;
  // A survey has the first of these, and any other reading the rest.
  std::optional<FileSummary> summary_;
  std::optional<CopyWriter> copy_;
  std::optional<PortionIds> ids_;
  pb::Ingested result_;
  int64_t batches_ = 0;
};

Ingester::Ingester(FileSystem& files, pb::JobSpec spec)
    : files_(files),
      spec_(std::move(spec)),
      registry_(std::make_unique<SchemaRegistry>(spec_.data().stream().kafka().schema_registry())) {
}

Ingester::~Ingester() = default;

absl::StatusOr<pb::Ingested> Ingester::Ingest(const pb::Assignment::Ingest& task, Serial serial,
                                              const std::function<bool()>& wanted) {
  Ingestion ingestion(files_, WithClasses(spec_, task), task.source().old_records(), wanted);
  if (task.surveys()) {
    ingestion.Survey();
  } else {
    SHOAL_RETURN_IF_ERROR(ingestion.Copy(serial, task.statistics()));
  }
  for (const pb::DataFile& file : task.source().files()) {
    if (!ingestion.result().has_changed() && ingestion.result().damage().empty())
      SHOAL_RETURN_IF_ERROR(ingestion.ReadListed(file));
  }
  if (!task.source().ranges().empty())
    SHOAL_RETURN_IF_ERROR(ReadRanges(task.source(), ingestion, wanted));
  return ingestion.Finish();
}

absl::Status Ingester::ReadRanges(const pb::PortionSource& source, Ingestion& ingestion,
                                  const std::function<bool()>& wanted) {
  if (!kafka_) {
    SHOAL_ASSIGN_OR_RETURN(kafka_, KafkaClient::Create(spec_.data().stream().kafka()));
  }
  std::vector<pb::OffsetRange> ranges(source.ranges().begin(), source.ranges().end());
  const auto fetch = [&](std::span<const pb::OffsetRange> some) {
    absl::StatusOr<std::vector<Messages>> fetched = kafka_->Fetch(some, wanted);
    // The master has logged in with the same settings, so a refusal may well pass.
    if (absl::IsPermissionDenied(fetched.status()))
      fetched = absl::UnavailableError(fetched.status().message());
    return fetched;
  };
  SHOAL_ASSIGN_OR_RETURN(std::vector<Messages> fetched, fetch(ranges));

  absl::Time oldest = absl::InfiniteFuture();
  for (size_t i = 0; i < ranges.size();) {
    const Messages messages = std::move(fetched[i]);
    const ReadRequest request{
        absl::StrFormat("topic %s, partition %d", ranges[i].topic(), ranges[i].partition()),
        ingestion.features()};
    SHOAL_ASSIGN_OR_RETURN(
        BatchStream stream,
        BatchStream::Of(std::make_unique<MessageReader>(messages, request, *registry_), request));
    SHOAL_RETURN_IF_ERROR(ingestion.Read(stream));
    oldest = std::min(oldest, messages.oldest);
    if (messages.rest) {
      ranges[i].set_begin(*messages.rest);
      SHOAL_ASSIGN_OR_RETURN(std::vector<Messages> rest, fetch({&ranges[i], 1}));
      fetched[i] = std::move(rest.front());
    } else {
      ++i;
    }
  }
  if (oldest != absl::InfiniteFuture())
    ingestion.result().set_arrived_millis(absl::ToUnixMillis(oldest));
  return absl::OkStatus();
}

}  // namespace shoal
