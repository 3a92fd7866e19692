#include "ps/transfers.h"

#include "lib/base/status.h"
#include "lib/checkpoint/kept_ids.h"
#include "lib/checkpoint/snapshot_merge.h"

namespace shoal {
namespace {

absl::StatusOr<std::vector<pb::StoredFile>> WriteSnapshots(Host& host, const Output& output,
                                                           const SnapshotFile& file) {
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer, output.CreateSnapshot(file.name));
  std::vector<pb::StoredFile> sections;
  pb::SnapshotRecord record;
  for (const int partition : file.partitions) {
    while (true) {
      SHOAL_ASSIGN_OR_RETURN(const bool more, host.NextToSave(partition, file.attempt, record));
      if (!more) break;
      SHOAL_RETURN_IF_ERROR(writer.Append(record));
    }
    sections.push_back(writer.EndSection());
  }
  SHOAL_RETURN_IF_ERROR(writer.Publish());
  return sections;
}

}  // namespace

void Restore(Host& host, const Output& output, const Transfer& transfer) {
  if (!host.Wants(transfer)) return;
  Partition partition(host.config(), transfer.partition);
  const absl::Status read =
      output.ReadSnapshot(transfer.snapshot, [&](const pb::SnapshotRecord& record) {
        return host.Wants(transfer) ? partition.Load(record) : absl::CancelledError();
      });
  if (read.ok()) {
    host.Install(transfer, std::move(partition));
  } else {
    host.Install(transfer, read);
  }
}

void Merge(Host& host, const Output& output, const pb::PsOrders::Merge& merge) {
  const auto wanted = [&] { return host.WantsMerge(merge.attempt()); };
  absl::StatusOr<std::vector<pb::StoredFile>> merged = MergeSnapshots(output, merge, wanted);
  if (merged.ok() && !merge.id_files().empty()) {
    const absl::StatusOr<pb::StoredFile> ids = MergeIdFiles(output, merge, wanted);
    // A file of ids is only ever retired, and says nothing of the snapshots.
    if (!ids.ok()) return host.Merged(merge.attempt(), absl::AbortedError(ids.status().message()));
    merged->push_back(*ids);
  }
  host.Merged(merge.attempt(), merged);
}

void Save(Host& host, const Output& output, const SnapshotFile& file) {
  host.Saved(file, WriteSnapshots(host, output, file));
}

}  // namespace shoal
