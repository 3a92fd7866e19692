#include "serve/saved_variable.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/variables/variable_blocks.h"

namespace shoal {
namespace {

const VariableBlocks& BlocksIn(const pb::VariableFacts& facts, const Partition& partition) {
  return partition.variables().by_name().at(facts.spec().name());
}

}  // namespace

std::map<std::string, pb::VariableFacts> VariablesOf(const SavedModel& model) {
  std::map<std::string, pb::VariableFacts> all;
  for (const auto& [name, facts] : model.commit_record().checkpoint().journal().variables()) {
    if (facts.initialized() && facts.spec().saved()) all[name] = facts;
  }
  return all;
}

SavedVariable Gather(const SavedModel& model, const pb::VariableFacts& facts,
                     const std::string& slot) {
  Ids keys;
  std::string bytes;
  ReadBlocks(model, facts, slot, [&](Id block, std::string_view values) {
    if (facts.spec().kind() != pb::VariableSpec::INDEXED) keys.push_back(block);
    bytes += values;
    return absl::OkStatus();
  }).IgnoreError();
  const RowKind kind = RowKindOf(facts, slot).value();
  Shape whole = kind.ShapeOf(bytes.size() / kind.bytes());
  return {std::move(keys), Tensor(kind.type, std::move(whole), std::move(bytes))};
}

Ids BlocksOf(const SavedModel& model, const pb::VariableFacts& facts) {
  const VariableShape shape(facts.spec());
  Ids blocks;
  for (int64_t block = 0; !shape.is_hashed() && block < shape.blocks(); ++block)
    blocks.emplace_back(block);
  for (const Partition& partition : model.partitions()) {
    if (shape.is_hashed()) BlocksIn(facts, partition).AppendIds(blocks);
  }
  std::ranges::sort(blocks);
  return blocks;
}

absl::Status ReadBlocks(const SavedModel& model, const pb::VariableFacts& facts,
                        const std::string& slot,
                        const std::function<absl::Status(Id, std::string_view)>& take) {
  const VariableShape shape(facts.spec());
  const std::string blank_row = RowKindOf(facts, slot).value().BlankRow();
  std::string bytes;
  for (const Id block : BlocksOf(model, facts)) {
    bytes.clear();
    BlocksIn(facts, model.partitions()[shape.PartitionOf(block, model.config().partitions())])
        .Read(shape.PlaceOf(block, /*is_block=*/true), slot, blank_row, bytes);
    SHOAL_RETURN_IF_ERROR(take(block, bytes));
  }
  return absl::OkStatus();
}

}  // namespace shoal
