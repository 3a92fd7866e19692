#include "lib/member/link_state.h"

#include "tests/support/matchers.h"

namespace shoal {
namespace {

TEST(LinkStateTest, ObeysOnlyTheNewestOrdersOfItsOwnJob) {
  LinkState link_state({});
  const auto receive = [&](uint64_t job, int64_t incarnation, int64_t sequence) {
    pb::Orders orders;
    orders.set_job_id(job);
    orders.set_incarnation(incarnation);
    orders.set_sequence(sequence);
    return link_state.Receive(orders);
  };
  EXPECT_EQ(receive(7, 1, 5), LinkState::Verdict::kObey);
  EXPECT_EQ(receive(7, 1, 4), LinkState::Verdict::kIgnore);
  EXPECT_EQ(receive(7, 3, 1), LinkState::Verdict::kObey);
  EXPECT_EQ(receive(7, 1, 6), LinkState::Verdict::kIgnore);
  EXPECT_EQ(receive(8, 4, 1), LinkState::Verdict::kForeign);
  EXPECT_EQ(link_state.NextReport().incarnation(), 3);
}

}  // namespace
}  // namespace shoal
