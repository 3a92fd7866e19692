#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

using GatesTest = JobTest;
ON_ONE_AND_THREE_PS(GatesTest);

void Leave(Client& client) { const Client gone = std::move(client); }

TEST_P(GatesTest, ALoneWorkerOfTenRunsAsFarAheadAsTheStalenessLets) {
  Client& client = Start(10);
  for (int step = 1; step <= 32; ++step) ASSERT_OK(client.EnterStep(32));
  EXPECT_THAT(client.EnterStep(5), FailsWith("is 5, but the first call fixed it at 32"));
  EXPECT_THAT(client.EnterRound(), FailsWith("by bounded staleness, and cannot by rounds"));
  Client fork = ValueOf(client.Fork());
  auto last = InBackground([&] { return fork.EnterStep(32); });
  EXPECT_TRUE(Waits(last));
  for (int index = 1; index < 10; ++index) ASSERT_OK(Connect(index).EnterStep(32));
  ASSERT_OK(last.get());
  ASSERT_OK(client.Finish());
}

TEST_P(GatesTest, WithoutStalenessAWorkerWaitsUntilTheOtherEntersFinishesOrLeaves) {
  Client& client = Start(2);
  Client other = Connect(1);
  for (const auto& release : std::vector<std::function<void()>>{
           [&] { ASSERT_OK(other.EnterStep(0)); }, [&] { ASSERT_OK(other.Finish()); }}) {
    auto entered = InBackground([&] { return client.EnterStep(0); });
    EXPECT_TRUE(Waits(entered));
    release();
    ASSERT_OK(entered.get());
  }
  Client replacement = Connect(1);
  auto entered = InBackground([&] { return client.EnterStep(0); });
  EXPECT_TRUE(Waits(entered));
  Leave(replacement);
  ASSERT_OK(entered.get());
  EXPECT_THAT(other.Refresh(), FailsWith("another process has taken this worker's place"));
}

TEST_P(GatesTest, ARestoreResetsTheCountersAndTheMode) {
  Client& client = Start(2);
  ASSERT_OK(client.Save());
  ASSERT_OK(client.EnterStep(1));
  ASSERT_OK(client.Restore());
  ASSERT_OK(client.EnterStep(1));
  ASSERT_OK(client.Restore());
  ASSERT_OK(client.EnterRound());
}

TEST_P(GatesTest, AnIndexBeyondTheWorkersIsRefused) {
  Start(2);
  EXPECT_THAT(Client::Connect(Named("worker-2"), std::chrono::milliseconds(100)),
              FailsWith("worker 2, but the job has 2 workers"));
}

TEST_P(GatesTest, ARoundAveragesItsTicketsWhoeverTakesThem) {
  Client& client = Start(3);
  Client other = Connect(1);
  const Variable v = Declare({"v", Type::kFloat32, {2}});
  const auto report = [](Client& worker, double value) {
    Gradients gradients;
    gradients.Add("v", {1}, Floats({1}, {value}));
    return ValueOf(worker.Report(gradients, {"sgd", 1}, 0)).version;
  };
  ASSERT_OK(other.EnterRound());
  ASSERT_OK(other.EnterRound());  // It still has one ticket.
  EXPECT_THAT(other.EnterStep(1), FailsWith("by rounds, and cannot by bounded staleness"));
  for (const double value : {-1, -2}) {
    ASSERT_OK(client.EnterRound());
    EXPECT_EQ(report(client, value), 0);
    ASSERT_OK(client.LeaveRound());
  }
  ASSERT_OK(v.Assign({0}, Floats({1}, {7})));
  EXPECT_THAT(v.Pull(), Holds({7, 0}));
  auto next = InBackground([&] { return client.EnterRound(); });
  EXPECT_EQ(report(other, -6), 0);
  EXPECT_TRUE(Waits(next));
  ASSERT_OK(other.LeaveRound());
  ASSERT_OK(next.get());
  EXPECT_EQ(client.version(), 1);
  EXPECT_THAT(v.Pull(), Holds({7, 3}));
}

TEST_P(GatesTest, ATicketComesBackWhenItsHolderFinishesOrLeaves) {
  Client& client = Start(10);
  Client leaving = Connect(1);
  Client finishing = Connect(2);
  ASSERT_OK(leaving.EnterRound());
  ASSERT_OK(finishing.EnterRound());
  auto rounds = InBackground([&] {
    for (int ticket = 0; ticket < 9; ++ticket) {
      SHOAL_RETURN_IF_ERROR(client.EnterRound());
      SHOAL_RETURN_IF_ERROR(client.LeaveRound());
    }
    return client.Finish();
  });
  ASSERT_OK(finishing.Finish());
  EXPECT_TRUE(Waits(rounds));
  Leave(leaving);
  ASSERT_OK(rounds.get());
}

TEST_P(GatesTest, TheFinishRateRoundsUpAndCountsEachWorkerOnce) {
  EXPECT_EQ((std::vector{WorkersToFinish(90, 10), WorkersToFinish(75, 10), WorkersToFinish(50, 3),
                         WorkersToFinish(100, 4)}),
            (std::vector{9, 8, 2, 4}));
  Client& client = Start(3);
  ASSERT_OK(client.Finish());
  ASSERT_OK(client.Finish());
  EXPECT_EQ(client.finished_workers(), 1);
  auto half = InBackground([&] { return client.AwaitFinished(50); });
  EXPECT_TRUE(Waits(half));
  ASSERT_OK(Connect(2).Finish());
  ASSERT_OK(half.get());
  EXPECT_EQ(client.finished_workers(), 2);

  auto all = InBackground([&] { return client.AwaitFinished(100); });
  EXPECT_TRUE(Waits(all));
  Connect(1);  // And leaves.
  ASSERT_OK(all.get());
}

TEST_P(GatesTest, ABarrierIsReusedAndOpensWhenTheLastFinishes) {
  Client& client = Start(3);
  Client second = Connect(1);
  Client third = Connect(2);
  for (const bool finishes : {false, false, true}) {
    auto a = InBackground([&] { return client.Barrier(); });
    auto b = InBackground([&] { return second.Barrier(); });
    EXPECT_TRUE(Waits(a));
    ASSERT_OK(finishes ? third.Finish() : third.Barrier());
    ASSERT_OK(a.get());
    ASSERT_OK(b.get());
  }
}

TEST_P(GatesTest, ABarrierOpensWhenAWorkerCompletesOrIsScaledAway) {
  Client& client = Start(3);
  auto waiting = InBackground([&] { return client.Barrier(); });
  supervision.add_completed("worker-1");
  Supervise();
  EXPECT_TRUE(Waits(waiting));
  supervision.mutable_replicas()->set_workers(2);
  Supervise();
  ASSERT_OK(waiting.get());
}

TEST_P(GatesTest, ARestartedWorkerPassesEarlierBarriersAndJoinsTheOthers) {
  Client& client = Start(2);
  const Client old = Connect(1);
  Client restarted = Connect(1);
  auto early = InBackground([&] { return restarted.Barrier("start"); });
  EXPECT_TRUE(Waits(early));  // The next ordinary arrival decides.
  auto ordinary = InBackground([&] { return client.Barrier("epoch"); });
  ASSERT_OK(early.get());
  ASSERT_OK(restarted.Barrier("middle"));
  EXPECT_TRUE(Waits(ordinary));
  ASSERT_OK(restarted.Barrier("epoch"));
  ASSERT_OK(ordinary.get());
}

TEST_P(GatesTest, WorkersThatAreReplacedInTurnEachFallBackIntoStep) {
  const auto run = [](Client& worker, int steps) {
    SHOAL_RETURN_IF_ERROR(worker.Barrier("start"));
    for (int step = 0; step < steps; ++step) SHOAL_RETURN_IF_ERROR(worker.EnterStep(1));
    return worker.Barrier("end");
  };
  std::vector<Client> workers;
  workers.push_back(ValueOf(Start(2).Fork()));
  workers.push_back(Connect(1));
  auto first = InBackground([&] { return run(workers[0], 20); });
  ASSERT_OK(run(workers[1], 3));  // Waiting at the end, it holds nobody up.
  ASSERT_OK(first.get());
  for (const int index : {1, 0}) {
    workers[index] = Connect(index);
    auto replacement = InBackground([&] { return run(workers[index], 20); });
    for (int step = 0; step < 10; ++step) ASSERT_OK(workers[1 - index].EnterStep(1));
    ASSERT_OK(workers[1 - index].Barrier("end"));
    ASSERT_OK(replacement.get());
  }
}

TEST_P(GatesTest, ALatecomerWaitsAtAnAllReduceThatTheOthersHaveYetToReach) {
  Client& client = Start(2);
  const Client old = Connect(1);
  Client replacement = Connect(1);
  auto early = InBackground([&] { return replacement.AllReduce({Floats({}, {1})}); });
  EXPECT_TRUE(Waits(early));
  for (int step = 0; step < 5; ++step) ASSERT_OK(client.EnterStep(0));
  EXPECT_THAT(ValueOf(client.AllReduce({Floats({}, {2})})).at(0), Holds({3}));
  EXPECT_THAT(ValueOf(early.get()).at(0), Holds({3}));
}

TEST_P(GatesTest, WorkersAtDifferentBarriersAreToldSo) {
  Client& client = Start(2);
  Client other = Connect(1);
  auto left = InBackground([&] { return client.Barrier("left"); });
  EXPECT_THAT(
      other.Barrier("right"),
      FailsWith("worker 0 waits at the barrier \"left\" and worker 1 at the barrier \"right\""));
  EXPECT_FALSE(left.get().ok());
}

// Each worker brings its own tensors. Returns the sum, which all must agree on.
template <typename T>
std::vector<T> Reduce(std::span<Client> workers, const std::vector<std::vector<T>>& own,
                      bool (*equal)(const T&, const T&)) {
  std::vector<std::future<absl::StatusOr<std::vector<T>>>> calls(workers.size());
  for (size_t i = workers.size(); i-- > 0;)
    calls[i] = InBackground([&, i] { return workers[i].AllReduce(own[i]); });
  std::vector<T> sum = ValueOf(calls[0].get());
  for (size_t i = 1; i < calls.size(); ++i)
    EXPECT_TRUE(std::ranges::equal(ValueOf(calls[i].get()), sum, equal));
  return sum;
}

bool AreEqual(const SparseTensor& a, const SparseTensor& b) {
  return a.rows == b.rows && a.indices == b.indices && a.dense_shape == b.dense_shape;
}

SparseTensor Sparse(const std::vector<int64_t>& indices, const std::vector<double>& values,
                    int64_t rows = 10) {
  return {Floats({std::ssize(values), 1}, values), indices, {rows, 1}};
}

SparseTensor FirstOf(size_t count, std::vector<int64_t> indices, std::vector<double> values,
                     int64_t rows = 10) {
  indices.resize(count);
  values.resize(count);
  return Sparse(indices, values, rows);
}

TEST_P(GatesTest, ASparseAllReducePutsRowsEndToEndInTheOrderOfTheWorkers) {
  std::vector<Client> workers;
  workers.push_back(ValueOf(Start(4).Fork()));
  for (const int index : {1, 2, 3}) workers.push_back(Connect(index));
  for (const size_t count : {4, 2, 1}) {
    for (size_t i = count; i < 4; ++i) ASSERT_OK(workers[i].Finish());
    const std::span<Client> some = std::span(workers).first(count);
    const auto single = Reduce<SparseTensor>(some,
                                             {{Sparse({0, 1}, {1, 2})},
                                              {Sparse({1, 2}, {3, 4})},
                                              {Sparse({7, 8}, {5, 6})},
                                              {Sparse({3, 2}, {7, 8})}},
                                             AreEqual);
    EXPECT_PRED2(AreEqual, single.at(0),
                 FirstOf(2 * count, {0, 1, 1, 2, 7, 8, 3, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
    const auto batch =
        Reduce<SparseTensor>(some,
                             {{Sparse({0, 1}, {1, 2}), Sparse({1, 2}, {3, 4}, 5)},
                              {Sparse({1, 2}, {5, 6}), Sparse({0, 1}, {7, 8}, 5)},
                              {Sparse({3, 4}, {9, 10}), Sparse({3, 4}, {11, 12}, 5)},
                              {Sparse({8, 9}, {13, 14}), Sparse({3, 4}, {15, 16}, 5)}},
                             AreEqual);
    EXPECT_PRED2(AreEqual, batch.at(0),
                 FirstOf(2 * count, {0, 1, 1, 2, 3, 4, 8, 9}, {1, 2, 5, 6, 9, 10, 13, 14}));
    EXPECT_PRED2(AreEqual, batch.at(1),
                 FirstOf(2 * count, {1, 2, 0, 1, 3, 4, 3, 4}, {3, 4, 7, 8, 11, 12, 15, 16}, 5));
    if (count != 2) continue;
    const auto unequal =
        Reduce<SparseTensor>(some, {{Sparse({0}, {1})}, {Sparse({0, 1, 2}, {2, 3, 4})}}, AreEqual);
    EXPECT_PRED2(AreEqual, unequal.at(0), Sparse({0, 0, 1, 2}, {1, 2, 3, 4}));
  }
}

TEST_P(GatesTest, ADenseAllReduceSumsThoseWhoAreLeftAndRefusesAnotherShape) {
  Client& client = Start(3);
  Client second = Connect(1);
  Client third = Connect(2);
  auto first = InBackground([&] { return client.AllReduce({Floats({2}, {1, 2})}); });
  auto other = InBackground([&] { return second.AllReduce({Floats({2}, {10, 20})}); });
  EXPECT_TRUE(Waits(first));
  Leave(third);
  EXPECT_THAT(ValueOf(first.get()).at(0), Holds({11, 22}));
  EXPECT_THAT(ValueOf(other.get()).at(0), Holds({11, 22}));

  first = InBackground([&] { return client.AllReduce({Floats({2}, {1, 2})}); });
  EXPECT_THAT(second.AllReduce({Floats({1}, {1})}),
              FailsWith("is dense float32 [1], and that of those before it is dense float32 [2]"));
  EXPECT_FALSE(first.get().ok());
}

}  // namespace
}  // namespace shoal
