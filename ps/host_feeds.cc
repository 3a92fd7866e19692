// Host's dealings with other ps: feeding its followers, and following its sources.
#include "lib/base/repeated.h"
#include "ps/host.h"

namespace shoal {
namespace {

// The feeds that do not fit have their turn in the next reply.
constexpr size_t kFloatsForAReply = 16 << 20;
// So snapshots go a few at a time. A ps is often copied from because it is short of memory, and
// each snapshot under way takes some.
constexpr size_t kRecordBytesForAReply = 512 << 10;

}  // namespace

bool Host::ServeFeeds(const pb::FeedRequest& request, NewAttachment new_attachment,
                      pb::FeedReply& reply, Attachment& changes) {
  reply.Clear();
  const int count = request.partitions_size();
  if (request.job_id() != job_id_ || request.feeds_size() != count ||
      request.positions_size() != count)
    return false;
  std::vector<std::shared_ptr<const Feed::Piece>> pieces;
  std::vector<std::span<const float>> logs;
  size_t floats = 0;
  size_t record_bytes = 0;
  for (int i = 0; i < count && request.partitions(i) < slots_.size(); ++i) {
    std::shared_ptr<const Feed::Piece> piece;
    {
      Slot& slot = slots_[request.partitions(i)];
      const MutexLock lock(slot.mutex);
      piece = slot.held.NextPiece(request.feeds(i), request.positions(i),
                                  record_bytes < kRecordBytesForAReply);
      CollectNews(slot.held);
    }
    if (!piece || floats >= kFloatsForAReply) continue;
    pb::FeedReply::Piece& told = *reply.add_pieces();
    told.set_partition(request.partitions(i));
    told.set_feed(request.feeds(i));
    told.set_position(request.positions(i));
    told.set_change_floats(logs.emplace_back(piece->log.floats()).size());
    told.set_is_in_step(piece->is_in_step);
    floats += told.change_floats();
    for (const pb::SnapshotRecord& record : piece->records) {
      *told.add_records() = record;
      record_bytes += record.ByteSizeLong();
    }
    pieces.push_back(std::move(piece));
  }
  if (pieces.empty()) return false;
  changes = Attachment::Join(logs, new_attachment);
  return true;
}

pb::FeedRequest Host::Ask(const std::string& source, std::span<const int> partitions) const {
  pb::FeedRequest request;
  if (!serving_) return request;
  request.set_job_id(job_id_);
  for (const int id : partitions) {
    const MutexLock lock(slots_[id].mutex);
    const HeldPartition& held = slots_[id].held;
    if (held.source() == nullptr || *held.source() != source) continue;
    request.add_partitions(id);
    request.add_feeds(held.number());
    request.add_positions(held.position());
  }
  return request;
}

std::vector<SnapshotFile> Host::Follow(const pb::FeedReply& reply, std::span<const float> changes) {
  for (const pb::FeedReply::Piece& piece : reply.pieces()) {
    if (piece.partition() >= slots_.size() || piece.change_floats() > changes.size() ||
        piece.change_floats() % 2 != 0)
      break;
    Slot& slot = slots_[piece.partition()];
    const MutexLock lock(slot.mutex);
    // Under the lock, so that what a report has claimed for a new master stays true.
    if (!serving_) break;
    slot.held.TakePiece(piece, TakeFront(changes, piece.change_floats()), config_,
                        [&](const pb::JournalEntry& entry) { journal_.Add(entry); });
    CollectNews(slot.held);
  }
  const MutexLock lock(save_mutex_);
  return BeginSaveIfReady();
}

}  // namespace shoal
