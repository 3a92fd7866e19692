#include "ps/held_partition.h"

#include <algorithm>

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

void HeldPartition::Describe(Reported& report) const {
  report.set_ownership(number_);
  report.set_state(state_);
  report.set_error(error_);
  if (!is_whole()) return;
  const int64_t sequence = partition_->variables().sequence();
  report.set_version(partition_->version());
  report.set_staged(partition_->StepIsStaged());
  report.set_sequence(sequence);
  if (follow_) report.set_follows(follow_->ownership());
  for (const Feed& feed : feeds_) {
    feed.Describe(*report.add_feeds());
    if (!feed.is_in_step()) continue;
    if (feed.confirmed().changes < step_staged_at_) report.set_awaits_followers(true);
    report.set_unconfirmed_entries(
        std::max(report.unconfirmed_entries(), sequence - feed.confirmed().sequence));
  }
}

bool HeldPartition::Obey(const Order& order) {
  const bool is_new = order.ownership() != number_;
  if (is_new) TakeNumber(order);
  saves_ = order.saves();
  const bool has_failed = !error_.empty();
  follow_ = order.has_follow() && !has_failed ? std::optional(order.follow()) : std::nullopt;
  if (is_whole()) SetFeeds(order);
  if (order.frozen() && state_ == Reported::SERVING) {
    state_ = Reported::FROZEN;
    has_news_ = true;
  }
  return is_new && order.has_restore();
}

void HeldPartition::TakeNumber(const Order& order) {
  // Only a copy that has stood still can be the same as its new owner's.
  const bool keeps = order.has_keep() && number_ >= order.keep() && is_whole() &&
                     (!order.has_follow() || state_ != Reported::SERVING);
  if (!keeps) *this = HeldPartition();
  number_ = order.ownership();
  position_ = 0;
  has_news_ = true;
  if (keeps) {
    state_ = order.has_follow() ? Reported::FOLLOWING : Reported::SERVING;
  } else if (number_ != 0 && !order.has_restore() && (order.has_keep() || !order.has_follow())) {
    Fail(Reported::FAILED, "the copy that was to be kept is gone");
  }
}

void HeldPartition::SetFeeds(const Order& order) {
  const size_t ended = std::erase_if(feeds_, [&](const Feed& feed) {
    if (std::ranges::count(order.feeds(), feed.number(), &Order::Feed::number) > 0) return false;
    if (feed.holds_the_pin()) partition_->Unpin();
    return true;
  });
  if (ended > 0) has_news_ = true;  // It may have been all that a step was waiting for.
  for (const Order::Feed& feed : order.feeds()) {
    if (feed.start() != Order::Feed::KEPT &&
        std::ranges::count(feeds_, feed.number(), &Feed::number) == 0)
      feeds_.emplace_back(feed.number(), feed.start() == Order::Feed::IN_STEP, Now());
  }
  if (feeds_.empty()) write_staged_at_.clear();
}

void HeldPartition::Install(absl::StatusOr<Partition> restored, const pb::Snapshot& snapshot) {
  if (!restored.ok()) {
    return Fail(absl::IsDataLoss(restored.status())      ? Reported::DAMAGED
                : absl::IsUnavailable(restored.status()) ? Reported::DELAYED
                                                         : Reported::FAILED,
                MessageOf(restored.status()));
  }
  has_news_ = true;
  state_ = Reported::SERVING;
  partition_.emplace(*std::move(restored)).FinishLoading();
  if (snapshot.files().empty()) return;
  last_snapshot_ = snapshot.files().rbegin()->name();
  age_at_snapshot_ = Age();
}

void HeldPartition::Fail(Reported::State state, const std::string& error) {
  const Serial number = number_;
  *this = HeldPartition();
  number_ = number;
  state_ = state;
  error_ = Printable(error);
  has_news_ = true;
}

template <typename Add>
void HeldPartition::Log(Add add) {
  if (feeds_.empty()) return;
  ++changes_;
  for (Feed& feed : feeds_) feed.Log(Now(), add);
}

Partition::Answer HeldPartition::Take(const Gradient& gradient, int64_t pulled_version,
                                      int64_t max_staleness) {
  const Partition::Answer answer = partition_->Take(gradient, pulled_version, max_staleness);
  if (answer.outcome != pb::Pushed::ACCEPTED) return answer;
  Log([&](ChangeLog& log) { log.AddGradient(gradient, pulled_version); });
  const StoreConfig& config = partition_->config();
  if (partition_->StepIsStaged()) {
    step_staged_at_ = changes_;
    has_news_ = has_news_ || std::ranges::none_of(feeds_, &Feed::is_in_step);
  } else if (!config.is_sync() && !config.is_stream()) {
    has_news_ = has_news_ || partition_->version() % config.shape().batches() == 0;
  }
  return answer;
}

void HeldPartition::CommitStepBelow(int64_t committed_version) {
  if (state_ != Reported::SERVING || !partition_->StepIsStaged() ||
      partition_->version() >= committed_version)
    return;
  partition_->CommitStep();
  Log([](ChangeLog& log) { log.AddStep(); });
}

void HeldPartition::FollowJournal(const pb::JournalEntry& entry) {
  if (state_ != Reported::SERVING) return;
  VariableStore& variables = partition_->variables();
  if (entry.sequence() != variables.sequence() + 1) return;
  if (variables.LacksWriteOf(entry))
    return Fail(Reported::FAILED, "its copy lacks a write that the others have");
  variables.Follow(entry);
  Log([&](ChangeLog& log) { log.AddEntry(entry); });
  has_news_ = has_news_ || std::ranges::none_of(feeds_, &Feed::is_in_step);
}

int64_t HeldPartition::Stage(const pb::StagedWrite& write) {
  const uint64_t client = write.id().client();
  if (partition_->variables().Stage(write) && has_feeds()) {
    Log([&](ChangeLog& log) { log.AddWrite(write); });
    write_staged_at_[client] = changes_;
  }
  const auto staged = write_staged_at_.find(client);
  return staged == write_staged_at_.end() ? 0 : staged->second;
}

bool HeldPartition::AreCopied(int64_t changes) const {
  return std::ranges::all_of(feeds_, [&](const Feed& feed) {
    return feed.is_in_step() ? feed.confirmed().changes >= changes : !feed.is_backed_up();
  });
}

std::shared_ptr<const Feed::Piece> HeldPartition::NextPiece(Serial number, int64_t position,
                                                            bool may_take_records) {
  const auto feed = std::ranges::find(feeds_, number, &Feed::number);
  if (feed == feeds_.end()) return nullptr;
  if (const Feed::Mark before = feed->confirmed(); feed->Confirm(position)) {
    const Feed::Mark& after = feed->confirmed();
    has_news_ = has_news_ || state_ == Reported::FROZEN || before.sequence < after.sequence ||
                (before.changes < step_staged_at_ && step_staged_at_ <= after.changes);
    std::erase_if(write_staged_at_, [&](const auto& one) { return AreCopied(one.second); });
  }
  if (position != feed->position()) return nullptr;
  if (!feed->has_begun()) {
    // A partition has one pin, and that forgets which rows have changed since the last.
    if (pinned_for_ != 0 || std::ranges::any_of(feeds_, &Feed::holds_the_pin)) return nullptr;
    last_snapshot_.clear();
  }
  return feed->Next(*partition_, Now(), may_take_records);
}

void HeldPartition::TakePiece(const pb::FeedReply::Piece& piece, std::span<const float> log,
                              const std::shared_ptr<const StoreConfig>& config,
                              ChangeLog::OnEntry on_entry) {
  if (!follow_ || piece.feed() != number_ || piece.position() != position_) return;
  ++position_;
  if (!partition_) partition_.emplace(config, piece.partition());
  absl::Status taken;
  for (const pb::SnapshotRecord& record : piece.records()) {
    if (taken.ok()) taken = partition_->Load(record);
  }
  if (taken.ok()) taken = ChangeLog::Replay(log, *partition_, on_entry);
  if (!taken.ok()) return Fail(Reported::FAILED, MessageOf(taken));
  if (piece.is_in_step() && state_ == Reported::LOADING) {
    state_ = Reported::FOLLOWING;
    has_news_ = true;
  }
}

std::pair<int64_t, int64_t> HeldPartition::Age() const {
  return {partition_->version(), partition_->variables().sequence()};
}

bool HeldPartition::IsReadyFor(const pb::PsOrders::Save& save) const {
  return is_whole() && std::ranges::none_of(feeds_, &Feed::holds_the_pin) &&
         partition_->version() >= save.version() &&
         partition_->variables().sequence() >= save.sequence();
}

pb::PsReport::Saved HeldPartition::Plan(int id, const pb::PsOrders::Save& save) const {
  const auto parent = save.parents().find(id);
  const bool is_base = last_snapshot_.empty() || parent == save.parents().end() ||
                       parent->second != last_snapshot_ ||
                       (save.has_final_version() && partition_->version() == save.final_version());
  pb::PsReport::Saved saved;
  saved.set_partition(id);
  saved.set_is_base(is_base);
  saved.set_is_unchanged(!is_base && Age() == age_at_snapshot_);
  saved.set_version(partition_->version());
  *saved.mutable_ledger() = partition_->ledger().ToProto();
  Append(partition_->score_sums(), *saved.mutable_score_sums());
  return saved;
}

void HeldPartition::Pin(Serial attempt, bool is_base, const std::string& file) {
  partition_->Pin(is_base ? SnapshotKind::kBase : SnapshotKind::kIncrement);
  pinned_for_ = attempt;
  last_snapshot_ = file;
  age_at_snapshot_ = Age();
}

absl::StatusOr<bool> HeldPartition::NextToSave(Serial attempt, pb::SnapshotRecord& record) {
  if (pinned_for_ != attempt) return absl::CancelledError("the partition changed hands");
  return partition_->NextPinned(record);
}

void HeldPartition::EndSave() {
  if (std::exchange(pinned_for_, 0) != 0) partition_->Unpin();
}

}  // namespace shoal
