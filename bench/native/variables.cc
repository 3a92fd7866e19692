// What a program's own writes cost, through a master and a ps in this process.
#include <benchmark/benchmark.h>

#include "shoal/client.h"
#include "shoal/test_cluster.h"

namespace shoal {
namespace {

// Looks up so many rows of 16, and reports their gradients.
void ProgramStep(benchmark::State& state) {
  const auto cluster = TestCluster::Start({}).value();
  Client client = cluster->Connect().value();
  const Variable table =
      client.Declare({.name = "table", .shape = {0, 16}, .kind = Kind::kHashed64}).value();
  Ids ids(state.range(0));
  int64_t next = 0;
  while (state.KeepRunning()) {
    for (Id& id : ids) id = next++ % 100'000;
    Gradients gradients;
    gradients.Add(table.name(), ids, table.Pull(ids).value());
    client.Report(gradients, {}, client.version()).value();
  }
  state.SetItemsProcessed(state.iterations() * std::ssize(ids));
}
BENCHMARK(ProgramStep)->Arg(1)->Arg(1000)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace shoal
