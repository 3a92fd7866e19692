#include "ps/chores.h"

#include "lib/base/status.h"

namespace shoal {
namespace {

using Fetch = pb::PsOrders::Partition::Fetch;

absl::StatusOr<pb::StoredFile> WriteSnapshot(Host& host, const Output& output, const Chore& chore) {
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         output.CreateSnapshot(std::get<Chore::Save>(chore.work).name));
  pb::SnapshotRecord record;
  while (true) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, host.NextToSave(chore, record));
    if (!more) return writer.Finish();
    SHOAL_RETURN_IF_ERROR(writer.Append(record));
  }
}

}  // namespace

Fetcher::Fetcher(Host& host, Chore chore)
    : host_(host), chore_(std::move(chore)), partition_(host.config(), chore_.partition) {
  request_.set_job_id(host.job_id());
  request_.set_partition(chore_.partition);
  request_.set_ownership(std::get<Fetch>(chore_.work).ownership());
}

const std::string& Fetcher::address() const { return std::get<Fetch>(chore_.work).address(); }

bool Fetcher::OnReply(const pb::HandOverReply& reply) {
  if (reply.has_complete()) {
    host_.Install(chore_, std::move(partition_));
    return false;
  }
  const absl::Status loaded =
      reply.has_record() ? partition_.Load(reply.record()) : absl::AbortedError(reply.error());
  if (!loaded.ok()) OnFailure(loaded);
  request_.set_position(request_.position() + 1);
  return loaded.ok() && host_.Wants(chore_);
}

void Restore(Host& host, const Output& output, const Chore& chore) {
  Partition partition(host.config(), chore.partition);
  const absl::Status read = output.ReadSnapshot(
      std::get<pb::Snapshot>(chore.work), [&](const pb::SnapshotRecord& record) {
        return host.Wants(chore) ? partition.Load(record) : absl::CancelledError();
      });
  if (read.ok()) {
    host.Install(chore, std::move(partition));
  } else {
    host.Install(chore, read);
  }
}

void Save(Host& host, const Output& output, const Chore& chore) {
  host.Saved(chore, host.Wants(chore) ? WriteSnapshot(host, output, chore)
                                      : absl::CancelledError("the partition changed hands"));
}

}  // namespace shoal
