#include "lib/predict/saved_variable.h"

#include <algorithm>

#include "lib/core/status.h"

namespace shoal {

std::map<std::string, pb::VariableFacts> VariablesOf(const SavedModel& model) {
  std::map<std::string, pb::VariableFacts> all;
  for (const auto& [name, facts] : model.manifest().checkpoint().journal().variables()) {
    if (facts.initialized() && facts.spec().saved()) all[name] = facts;
  }
  return all;
}

SavedVariable Gather(const SavedModel& model, const pb::VariableFacts& facts,
                     const std::string& slot) {
  const VariableShape shape(facts.spec());
  const auto shard_in = [&](const Partition& partition) -> const Shard& {
    return partition.variables().shards().at(facts.spec().name());
  };
  Ids blocks;
  for (int64_t block = 0; !shape.is_hashed() && block < shape.blocks(); ++block)
    blocks.emplace_back(block);
  for (const Partition& partition : model.partitions()) {
    const Shard& shard = shard_in(partition);
    for (WideTable::Row row = 0; shape.is_hashed() && row < shard.blocks(); ++row)
      blocks.push_back(shard.columns().at("")->blocks.KeyAt(row));
  }
  std::ranges::sort(blocks);

  const RowKind kind = RowKindOf(facts, slot).value();
  const std::string blank_row = kind.BlankRow();
  std::string bytes;
  for (const Id block : blocks) {
    shard_in(model.partitions()[shape.PartitionOf(block, model.config().partitions())])
        .Read(shape.PlaceOf(block, /*is_block=*/true), slot, blank_row, bytes);
  }
  Shape whole = kind.ShapeOf(bytes.size() / kind.bytes());
  return {shape.is_hashed() ? std::move(blocks) : Ids(),
          Tensor(kind.type, std::move(whole), std::move(bytes))};
}

}  // namespace shoal
