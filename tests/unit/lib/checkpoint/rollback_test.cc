#include "lib/checkpoint/rollback.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

// Checkpoints 1 and 2 of a stream are committed, each with a file of ids of its own.
class RollbackTest : public testing::Test {
 protected:
  static constexpr Serial kOldOwnership = 5;
  static constexpr Serial kNewOwnership = 9;

  pb::CommitRecord RollBackToFirst() {
    pb::CommitRecord job = IndexedCommitRecord({"data.train=null", "data.stream.folder=in"});
    job.mutable_checkpoint()->add_snapshots()->set_ownership(kOldOwnership);
    job.add_id_files();
    for (const int number : {1, 2}) {
      job.set_number(number);
      job.mutable_checkpoint()->set_number(number);
      job.mutable_id_files(0)->set_name("ids-" + std::to_string(number));
      EXPECT_THAT(output.Commit(job), IsOk());
    }
    job.set_number(3);
    pb::Rollback request;
    request.set_to("1");
    return ValueOf(RollBack(output, job, request, kNewOwnership));
  }

  MemoryFiles files;
  const Output output{files, "out"};
};

TEST_F(RollbackTest, NoPsOwnsItsPartitionsSoNoneCanBeAdopted) {
  EXPECT_EQ(RollBackToFirst().checkpoint().snapshots(0).ownership(), kNewOwnership);
}

TEST_F(RollbackTest, ItRegainsTheIdsThatHaveBeenEvictedSince) {
  EXPECT_EQ(RollBackToFirst().id_files(0).name(), "ids-1");
}

}  // namespace
}  // namespace shoal
