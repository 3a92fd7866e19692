#include "lib/stream/source.h"

#include "absl/strings/str_format.h"
#include "lib/base/location.h"
#include "lib/base/text.h"
#include "lib/spec/stream_rules.h"
#include "lib/stream/folder/folder_source.h"
#include "lib/stream/kafka/kafka_source.h"

namespace shoal {

std::unique_ptr<Source> Source::For(const pb::Job& job, const Output& output) {
  if (job.spec().data().stream().has_kafka()) return std::make_unique<KafkaSource>(job);
  return std::make_unique<FolderSource>(job.spec(), output);
}

// An object store charges for each listing.
absl::Duration PollIntervalOf(const pb::JobSpec& spec) {
  const bool is_remote = IsRemote(spec.data().stream().folder()) || IsRemote(spec.output());
  return std::clamp(PublishIntervalOf(spec) / 10, absl::Milliseconds(is_remote ? 500 : 100),
                    absl::Seconds(2));
}

std::string Describe(const pb::OffsetRange& range) {
  return absl::StrFormat("topic %s, partition %d, offsets %d to %d", range.topic(),
                         range.partition(), range.begin(), range.end() - 1);
}

std::string Describe(const pb::PortionSource& source) {
  const bool has_files = !source.files().empty();
  std::string first = has_files ? source.files(0).path() : Describe(source.ranges(0));
  const int more = source.files_size() + source.ranges_size() - 1;
  if (more == 0) return first;
  return first + " and " + Counted(more, has_files ? "more file" : "more partition");
}

absl::Status RecordsLost(const std::string& which) {
  absl::Status lost = absl::DataLossError(
      which + ". To go on without them, run shoal rollback with --to latest and --skip-until");
  lost.SetPayload(kRecordsLost, {});
  return lost;
}

bool AreRecordsLost(const absl::Status& error) {
  return error.GetPayload(kRecordsLost).has_value();
}

}  // namespace shoal
