#include "master/workload/program/program.h"

#include <algorithm>

#include "lib/base/random.h"
#include "lib/spec/spec.h"

namespace shoal {

std::optional<Placement::Policy> Program::Advance(absl::Time now) {
  std::erase_if(disconnected_, [&](const auto& entry) {
    const auto& [id, deadline] = entry;
    const bool is_back = job_.members.Contains(id);
    if (!is_back && now >= deadline) service_.OnGone(id);
    return is_back || now >= deadline;
  });
  std::optional<Placement::Policy> policy = tasks_->Advance(now);
  if (!policy) return policy;
  policy->has_journal = true;
  policy->lowest_sequence = service_.journal().followed();
  return policy;
}

void Program::Persist(absl::Time now) {
  if (const pb::Checkpoint* wanted = service_.wanted_restore()) return CommitRestore(*wanted);
  tasks_->Persist(now);
  if (!committer_.is_writing()) CheckForSuccessor(now);
}

// Only a write tells a master that it has been replaced, and without ps it saves nothing. The
// programs that are still with it would wait for ever, so it commits its state again unchanged.
void Program::CheckForSuccessor(absl::Time now) {
  if (job_.ended() || !job_.placement || !job_.placement->has_orphans()) {
    next_successor_check_.reset();
  } else if (!next_successor_check_) {
    next_successor_check_ = now + LeaseOf(job_.spec());
  } else if (now >= *next_successor_check_) {
    next_successor_check_.reset();
    committer_.Begin([](absl::Time /*now*/) {},
                     [](const absl::Status& /*error*/, absl::Time /*now*/) {});
  }
}

// The old checkpoint is committed as a new one, since numbers and attempts only rise.
void Program::CommitRestore(const pb::Checkpoint& checkpoint) {
  job_.save.reset();
  Commit& commit = committer_.Begin(
      [this](absl::Time /*now*/) {
        service_.OnRestored(absl::OkStatus());
        job_.placement->DiscardAll();
      },
      // A restore that fails leaves the job as it was, so only the program hears of it.
      [this](const absl::Status& error, absl::Time now) {
        if (absl::IsUnavailable(error))
          return committer_.OnStorageFailure(error, /*blocks_the_job=*/true, now);
        service_.OnRestored(absl::DataLossError(error.message()));
      });
  commit.verifies_checkpoint = true;
  pb::Checkpoint& next = *commit.record.mutable_checkpoint() = checkpoint;
  next.set_number(job_.committed.checkpoint().number() + 1);
  next.set_attempt(job_.committed.checkpoint().attempt());
  next.set_era(commit.record.number());
  // Or else a new master could adopt the partitions that the program has given up.
  const Serial ownership = job_.serials.Next();
  for (pb::Snapshot& snapshot : *next.mutable_snapshots()) snapshot.set_ownership(ownership);
}

Answers Program::TakeAnswers() {
  if (job_.placement && job_.placement->settled())
    service_.journal().OnFollowed(job_.placement->LowestSequence());
  return service_.TakeAnswers();
}

void Program::FillPsOrders(pb::PsOrders& orders) const {
  tasks_->FillPsOrders(orders);
  orders.set_era(service_.era());
  orders.set_followed(service_.journal().followed());
  const int64_t last = LastEntryToFollow();
  for (const pb::JournalEntry& entry : service_.journal().unfollowed()) {
    if (entry.sequence() <= last) *orders.add_journal() = entry;
  }
}

uint64_t Program::ps_orders_revision() const {
  return SubSeed(tasks_->ps_orders_revision(), LastEntryToFollow());
}

// Entries are held back while the partitions pin, so that all snapshots are of one entry.
int64_t Program::LastEntryToFollow() const {
  return job_.IsPinning() ? job_.save->sequence() : journal().sequence();
}

// A program can write to its variables at any time, even while its tasks' model is evaluated.
Workload::SaveNeeds Program::save_needs() const {
  const SaveNeeds needs = tasks_->save_needs();
  const bool has_written = journal().sequence() != job_.committed.checkpoint().journal().sequence();
  return {.has_unsaved_state = needs.has_unsaved_state || has_written,
          .is_urgent = needs.is_urgent || service_.wants_checkpoint(),
          .every = needs.every};
}

void Program::OnSaveBegun(SaveAttempt& save) {
  save.Include(journal());
  requests_in_save_ = service_.save_requests();
  tasks_->OnSaveBegun(save);
}

void Program::OnSaveCollected(pb::CommitRecord& next) {
  constexpr int kMostNamed = 5;
  auto& saved = *next.mutable_saved();
  for (const std::string& name : requests_in_save_.names) {
    if (const auto same = std::ranges::find(saved, name, &pb::NamedCheckpoint::name);
        same != saved.end())
      saved.erase(same);
    pb::NamedCheckpoint& named = *saved.Add();
    named.set_name(name);
    *named.mutable_checkpoint() = next.checkpoint();
  }
  saved.DeleteSubrange(0, std::max(0, saved.size() - kMostNamed));
  tasks_->OnSaveCollected(next);
}

void Program::OnSaveCommitted() {
  service_.OnSaved(requests_in_save_);
  tasks_->OnSaveCommitted();
}

void Program::OnPartitionsRecovered(bool rolled_back) {
  if (rolled_back) {
    service_.BeginEra(job_.serials.Next(),
                      Journal(job_.spec().training(), job_.committed.checkpoint().journal()));
  }
  tasks_->OnPartitionsRecovered(rolled_back);
}

void Program::OnJournalInherited(const pb::JournalTail& journal, absl::Time now) {
  job_.events.Add(now, pb::Event::TookOver,
                  "the ps have kept the program's variables, at version %d",
                  journal.state().version());
  service_.BeginEra(job_.serials.Next(), Journal(job_.spec().training(), journal));
}

absl::Status Program::OnQuestion(pb::Question&& question) {
  service_.OnQuestion(std::move(question));
  return absl::OkStatus();
}

// A connection may only have flickered, and then the others should still wait for that member.
void Program::OnMemberGone(const Member& member, absl::Time now) {
  disconnected_[member.id()] = member.dismissed ? now : now + kTimeToReconnect;
  tasks_->OnMemberGone(member, now);
}

void Program::OnSupervision(const pb::Supervision& supervision) {
  service_.OnSupervision(supervision);
  tasks_->OnSupervision(supervision);
}

// If there are tasks, the version of their model replaces that of the variables.
void Program::DescribeProgress(pb::JobStatus& status) const {
  status.set_model_version(journal().version());
  tasks_->DescribeProgress(status);
}

}  // namespace shoal
