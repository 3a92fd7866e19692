#include "tests/support/jobs.h"

#include <map>

#include "absl/strings/str_join.h"
#include "lib/base/repeated.h"
#include "lib/model/calling.h"
#include "lib/model/isa.h"
#include "lib/model/settings.h"
#include "lib/spec/spec.h"

namespace shoal {

std::string TestManifest() {
  return R"(
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata: {name: test}
spec:
  data:
    train: [data.csv]
    label: {columns: [label]}
    features:
      - {type: numeric, columns: [x]}
      - {type: categorical, columns: [id]}
  model: {type: linear, task: regression}
  output: out
  ps: {partitions: 4}
)";
}

pb::Job TestJob(std::vector<std::string> changes) {
  for (std::string& change : changes) change.insert(0, "spec.");
  return ValueOf(ParseJob(TestManifest(), changes));
}

pb::CommitRecord IndexedCommitRecord(std::vector<std::string> changes) {
  pb::CommitRecord commit_record;
  commit_record.set_number(1);
  commit_record.set_incarnation(1);
  commit_record.set_job_id(1);
  const pb::JobSpec& spec = (*commit_record.mutable_job() = TestJob(std::move(changes))).spec();
  pb::Blueprint& blueprint = *commit_record.mutable_blueprint();
  *blueprint.mutable_layout() = ValueOf(LayoutOf(MakeBuiltInModel, SettingsOf(spec, {})));
  *blueprint.mutable_shape() = EpochShape(8, 4, IsSync(spec) ? 2 : 0).ToProto();
  return commit_record;
}

std::shared_ptr<const StoreConfig> ConfigOf(const pb::CommitRecord& commit_record) {
  return std::make_shared<StoreConfig>(commit_record.job().spec(), commit_record.blueprint(),
                                       *ValueOf(ChooseIsa()).kernels);
}

std::string StateOf(Partition& partition) {
  partition.Pin(SnapshotKind::kCopy);
  std::string head;
  std::map<Key, std::string> rows;
  for (pb::SnapshotRecord record; partition.NextPinned(record);) {
    if (record.has_head()) head = record.head().ShortDebugString();
    const pb::Rows& chunk = record.chunk().rows();
    for (int i = 0; i < chunk.keys_size(); ++i) {
      if (record.chunk().candidates()) rows[chunk.keys(i)] = "waiting";
      const size_t width = chunk.values_size() / chunk.keys_size();
      for (const float value : View(chunk.values()).subspan(i * width, width)) {
        absl::StrAppendFormat(&rows[chunk.keys(i)], " %a", value);
      }
    }
  }
  return head + "\n" + absl::StrJoin(rows, "\n", absl::PairFormatter(":"));
}

std::vector<Key> KeysIn(int partition, int partitions, size_t count) {
  std::vector<Key> keys;
  for (Key key = 0; keys.size() < count; ++key) {
    if (PartitionOf(key, partitions) == partition) keys.push_back(key);
  }
  return keys;
}

}  // namespace shoal
