// From the bytes of a file to batches, for the click log in SHOAL_BENCH_TSV.
#include <benchmark/benchmark.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/sources/indexer.h"
#include "lib/data/sources/task_plan.h"
#include "lib/data/sources/task_reader.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

constexpr const char* kManifest = R"(
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata: {name: bench}
spec:
  data:
    columns: [label, I1..I13, C1..C26]
    label: {columns: [label]}
    features:
      - {type: numeric, columns: [I1..I13], transform: log1p}
      - {type: categorical, columns: [C1..C26]}
)";

// One epoch, shuffled, as a worker reads it.
void ReadEpoch(benchmark::State& state) {
  const char* path = std::getenv("SHOAL_BENCH_TSV");
  if (path == nullptr) return state.SkipWithError("set SHOAL_BENCH_TSV, or run make bench-data");
  const pb::JobSpec spec =
      ParseJob(kManifest, std::array{absl::StrCat("spec.data.train=[", path, "]")}).value().spec();
  FileSystem& files = LocalFileSystem();
  const pb::DataFile file = ListDataFiles(files, spec.data()).value().front();
  pb::DataIndex index;
  *index.add_files() = IndexFile(files, file, spec, 0, [] { return true; }).value();
  const auto plan = TaskPlan::Create(spec, index).value();
  TaskReader reader(spec, plan->Statistics());
  TaskFetcher fetcher(files);
  Records batch = reader.NewRecords();
  const size_t size = spec.training().batch_size();
  while (state.KeepRunning()) {
    for (int64_t task = 0; task < plan->shape().tasks(); ++task) {
      const TaskRecords records = reader.Read(fetcher, plan->TrainTask(0, task)).value();
      for (size_t first = 0; first < records.order.size(); first += size)
        records.Fill(first, size, batch);
    }
  }
  state.SetBytesProcessed(state.iterations() * file.size());
}
BENCHMARK(ReadEpoch)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace shoal
