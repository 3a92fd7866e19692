#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "master/gates.h"
#include "master/journal.h"
#include "master/membership.h"

namespace shoal {

// Answers the questions of a custom job's programs, each when its time has come. Pure.
//
// An era lasts from one restore to the next. A question from an earlier one is refused, which is
// how a program learns that the variables have gone back.
class Desk {
 public:
  // The coordinator's, which outlive this.
  struct Surroundings {
    const pb::Manifest& manifest;
    const pb::Setup& setup;
    Membership& members;
    std::function<const pb::Routes&()> routes;
  };
  using Answers = std::vector<std::pair<uint64_t, pb::Answer>>;  // By client.

  explicit Desk(Surroundings surroundings);

  void OnQuestion(pb::Question question);
  void OnGone(MemberId member);
  void OnSupervision(const pb::Supervision& supervision);

  // All partitions are returning to the manifest's checkpoint.
  void BeginEra(Serial era);

  Answers TakeAnswers();

  Journal& journal() { return journal_; }
  const Journal& journal() const { return journal_; }

  // What programs want of the next checkpoint. Tickets rise.
  struct Wishes {
    int64_t ticket = 0;
    std::vector<std::string> names;
  };
  bool wants_checkpoint() const { return !saves_.empty(); }
  Wishes wishes() const;
  void OnSaved(const Wishes& wishes);

  // A checkpoint that is to become the manifest's own, and whether it has.
  const pb::Checkpoint* wanted_restore() const;
  void OnRestored(const absl::Status& outcome);

 private:
  // Whether the answer is complete. It is asked until it is.
  using Ready = std::function<absl::StatusOr<bool>(pb::Answer&)>;

  struct Caller {
    pb::Question question;
    pb::Answer answer;
    Ready ready;
    // The answer then waits until every partition has followed the journal to here.
    std::optional<int64_t> due_at;
    bool answered = false;
  };

  void Open(Caller& caller);
  absl::StatusOr<Ready> Begin(Caller& caller);
  absl::StatusOr<Ready> Greet(Caller& caller);
  absl::StatusOr<Ready> BeginOnVariables(Caller& caller);
  absl::StatusOr<Ready> BeginAtGates(Caller& caller);
  absl::StatusOr<Ready> Meet(int seat, std::string meeting, pb::Summands summands);
  absl::StatusOr<Ready> Restore(const std::string& name);
  absl::StatusOr<Ready> FindServers(const std::string& group);
  Ready AwaitCheckpoint(std::optional<std::string> name);
  void Poll(Caller& caller);
  static void Refuse(const absl::Status& error, Caller& caller);

  const Surroundings job_;
  Serial era_ = 0;  // 0 between eras.
  Journal journal_;
  Gates gates_;
  std::map<uint64_t, Caller> callers_;

  std::map<int64_t, std::optional<std::string>> saves_;  // Names, by ticket.
  int64_t last_ticket_ = 0;
  std::optional<std::string> restore_;
};

}  // namespace shoal
