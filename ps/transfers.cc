#include "ps/transfers.h"

#include "lib/base/status.h"

namespace shoal {
namespace {

using Fetch = pb::PsOrders::Partition::Fetch;

absl::StatusOr<pb::StoredFile> WriteSnapshot(Host& host, const Output& output,
                                             const Transfer& transfer) {
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         output.CreateSnapshot(std::get<Transfer::Save>(transfer.work).name));
  pb::SnapshotRecord record;
  while (true) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, host.NextToSave(transfer, record));
    if (!more) return writer.Finish();
    SHOAL_RETURN_IF_ERROR(writer.Append(record));
  }
}

}  // namespace

Fetcher::Fetcher(Host& host, Transfer transfer)
    : host_(host), transfer_(std::move(transfer)), partition_(host.config(), transfer_.partition) {
  request_.set_job_id(host.job_id());
  request_.set_partition(transfer_.partition);
  request_.set_ownership(std::get<Fetch>(transfer_.work).ownership());
}

const std::string& Fetcher::address() const { return std::get<Fetch>(transfer_.work).address(); }

bool Fetcher::OnReply(const pb::HandOverReply& reply) {
  if (reply.has_complete()) {
    host_.Install(transfer_, std::move(partition_));
    return false;
  }
  const absl::Status loaded =
      reply.has_record() ? partition_.Load(reply.record()) : absl::AbortedError(reply.error());
  if (!loaded.ok()) OnFailure(loaded);
  request_.set_position(request_.position() + 1);
  return loaded.ok() && host_.Wants(transfer_);
}

void Restore(Host& host, const Output& output, const Transfer& transfer) {
  Partition partition(host.config(), transfer.partition);
  const absl::Status read = output.ReadSnapshot(
      std::get<pb::Snapshot>(transfer.work), [&](const pb::SnapshotRecord& record) {
        return host.Wants(transfer) ? partition.Load(record) : absl::CancelledError();
      });
  if (read.ok()) {
    host.Install(transfer, std::move(partition));
  } else {
    host.Install(transfer, read);
  }
}

void Save(Host& host, const Output& output, const Transfer& transfer) {
  host.Saved(transfer, host.Wants(transfer) ? WriteSnapshot(host, output, transfer)
                                            : absl::CancelledError("the partition changed hands"));
}

}  // namespace shoal
