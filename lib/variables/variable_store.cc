#include "lib/variables/variable_store.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/variables/journal_state.h"

namespace shoal {
namespace {

constexpr size_t kVariableChunkFloats = 64 << 10;

}  // namespace

size_t VariableStore::Keys() const {
  size_t keys = 0;
  for (const auto& [name, variable] : variables_)
    keys += variable.shape().is_hashed() ? variable.blocks() : 0;
  return keys;
}

size_t VariableStore::MemoryBytes() const {
  size_t bytes = 0;
  for (const auto& [name, variable] : variables_) {
    for (const auto& [slot, column] : variable.columns()) bytes += column->blocks.MemoryBytes();
  }
  return bytes;
}

absl::StatusOr<const VariableBlocks*> VariableStore::Find(const std::string& name) const {
  const auto found = variables_.find(name);
  if (found == variables_.end()) return Invalid("there is no variable %s", Quoted(name));
  return &found->second;
}

absl::Status VariableStore::Serve(const pb::VariableRequest::Share& request,
                                  pb::VariableReply::Share& reply) const {
  reply.set_version(version_);
  for (const pb::VariableRequest::Read& read : request.reads())
    SHOAL_RETURN_IF_ERROR(Read(read, *reply.add_reads()));
  for (const pb::Change& change : request.write().changes()) {
    SHOAL_ASSIGN_OR_RETURN(const VariableBlocks* variable, Find(change.rows().variable()));
    SHOAL_RETURN_IF_ERROR(variable->Check(change));
  }
  return absl::OkStatus();
}

bool VariableStore::Stage(const pb::StagedWrite& write) {
  // A request that was given up may come after its successor.
  const auto [staged, is_first] = staged_.try_emplace(write.id().client());
  if (!is_first && std::pair(staged->second.id().number(), staged->second.staged_at()) >=
                       std::pair(write.id().number(), write.staged_at()))
    return false;
  staged->second = write;
  return true;
}

bool VariableStore::LacksWriteOf(const pb::JournalEntry& entry) const {
  if (!std::ranges::binary_search(entry.staged_on(), partition_)) return false;
  const auto kept = staged_.find(entry.write().client());
  return kept == staged_.end() || kept->second.id().number() != entry.write().number();
}

absl::Status VariableStore::Read(const pb::VariableRequest::Read& read,
                                 pb::VariableReply::Read& reply) const {
  SHOAL_ASSIGN_OR_RETURN(const VariableBlocks* variable, Find(read.rows().variable()));
  SHOAL_RETURN_IF_ERROR(variable->Check(read.rows()));
  reply.set_count(static_cast<int64_t>(variable->blocks()));
  const VariableShape& shape = variable->shape();
  const auto column = variable->columns().find(read.slot());
  const size_t row_bytes =
      column != variable->columns().end()
          ? column->second->elements / shape.block_rows() * SizeOf(column->second->type)
      : read.slot().empty() ? shape.row_bytes()
                            : read.blank_row().size();
  if (!read.rows().keys().empty() && read.blank_row().size() != row_bytes)
    return Invalid("a row of %s has %d bytes, and not %d", Quoted(variable->spec().name()),
                   row_bytes, read.blank_row().size());
  for (int i = 0; i < CountIds(read.rows().keys()); ++i)
    variable->Read(shape.PlaceOf(IdAt(read.rows().keys(), i), read.rows().by_block()), read.slot(),
                   read.blank_row(), *reply.mutable_values());
  return absl::OkStatus();
}

bool VariableStore::Follow(const pb::JournalEntry& entry) {
  if (entry.sequence() != sequence_ + 1) return false;
  sequence_ = entry.sequence();
  if (partition_ == 0) ApplyChange(entry.change(), journal_ ? *journal_ : journal_.emplace());
  if (entry.has_declare()) variables_.try_emplace(entry.declare().name(), entry.declare(), seed_);
  if (entry.resets_unsaved()) {
    for (auto& [name, variable] : variables_) {
      if (!variable.spec().saved()) variable.columns().clear();
    }
  }

  std::vector<pb::Change> aside;
  std::vector<pb::Change>& gradients = entry.step().aside() ? aside : gradients_;
  const auto staged = staged_.find(entry.write().client());
  if (staged != staged_.end() && staged->second.id().number() == entry.write().number()) {
    for (pb::Change& change : *staged->second.mutable_changes()) {
      if (change.operation() == pb::Change::GRADIENT) {
        gradients.push_back(std::move(change));
      } else {
        variables_.at(change.rows().variable()).Apply(change, sequence_);
      }
    }
    staged_.erase(staged);
  }
  if (entry.has_step()) TakeStep(entry.step(), std::exchange(gradients, {}));
  std::erase_if(staged_, [&](const auto& one) {
    return one.second.staged_at() + kLongestStaging < sequence_;
  });
  return true;
}

void VariableStore::TakeStep(const pb::JournalEntry::Step& step,
                             const std::vector<pb::Change>& gradients) {
  for (const auto& [name, steps_before] : step.steps()) {
    VariableBlocks& variable = variables_.at(name);
    GradientSums sums(variable.shape());
    for (const pb::Change& gradient : gradients) {
      if (gradient.rows().variable() == name)
        sums.Add(gradient,
                 gradient.rows().by_block() ? step.dense_divisor() : step.sparse_divisor());
    }
    variable.Optimize(*kernels_, step.optimizers().at(name),
                      {version_, steps_before, step.rate_divisor()}, sums, sequence_);
  }
  if (!step.aside()) ++version_;
}

void VariableStore::Pin(SnapshotKind kind) {
  Unpin();
  if (sequence_ == 0) return;
  pb::VariablesHead& head = pinned_head_.emplace();
  head.set_sequence(sequence_);
  head.set_version(version_);
  head.mutable_gradients()->Add(gradients_.begin(), gradients_.end());
  if (kind == SnapshotKind::kCopy) {
    for (const auto& [client, write] : staged_) *head.add_staged() = write;
    if (journal_) *head.mutable_journal() = *journal_;
  }
  for (const auto& [name, variable] : variables_) {
    *head.add_specs() = variable.spec();
    if (!variable.spec().saved() && kind != SnapshotKind::kCopy) continue;
    for (const auto& [slot, column] : variable.columns()) {
      pb::VariablesHead::Column& listed = *head.add_columns();
      listed.set_variable(name);
      listed.set_slot(slot);
      listed.set_type(ToProto(column->type));
      listed.set_elements(static_cast<int64_t>(column->elements));
      listed.set_created_at(column->created_at);
      column->blocks.Pin(kind);
      pinned_.push_back({name, slot, column});
    }
  }
}

void VariableStore::Unpin() {
  pinned_head_.reset();
  for (const PinnedColumn& pinned : std::exchange(pinned_, {})) pinned.column->blocks.Unpin();
}

bool VariableStore::NextPinned(pb::SnapshotRecord& record) {
  if (pinned_head_) {
    *record.mutable_variables() = *std::exchange(pinned_head_, std::nullopt);
    return true;
  }
  pb::VariableChunk& chunk = *record.mutable_variable_chunk();
  for (pb::Rows rows; !pinned_.empty(); pinned_.pop_back()) {
    WideTable& table = pinned_.back().column->blocks;
    if (!table.TakePinned(kVariableChunkFloats, *chunk.mutable_erased(), rows)) continue;
    chunk.set_variable(pinned_.back().variable);
    chunk.set_slot(pinned_.back().slot);
    chunk.mutable_keys()->Swap(rows.mutable_keys());
    chunk.set_values(std::string(reinterpret_cast<const char*>(rows.values().data()),
                                 rows.values_size() * sizeof(float)));
    return true;
  }
  return false;
}

absl::Status VariableStore::Load(const pb::SnapshotRecord& record) {
  if (record.has_variables()) return LoadHead(record.variables());
  const pb::VariableChunk& chunk = record.variable_chunk();
  if (const auto variable = variables_.find(chunk.variable());
      variable != variables_.end() && variable->second.columns().contains(chunk.slot())) {
    WideTable& table = variable->second.columns().at(chunk.slot())->blocks;
    if (chunk.values().size() == CountIds(chunk.keys()) * table.floats_per_row() * sizeof(float)) {
      table.Load(chunk.erased(), chunk.keys(), chunk.values().data());
      return absl::OkStatus();
    }
  }
  return Error(absl::StatusCode::kDataLoss, "holds rows of %s that do not fit it",
               Quoted(chunk.variable()));
}

absl::Status VariableStore::LoadHead(const pb::VariablesHead& head) {
  sequence_ = head.sequence();
  version_ = head.version();
  gradients_.assign(head.gradients().begin(), head.gradients().end());
  for (const pb::StagedWrite& write : head.staged()) staged_[write.id().client()] = write;
  if (head.has_journal()) journal_ = head.journal();
  std::map<std::string, VariableBlocks::Columns> before;
  for (const pb::VariableSpec& spec : head.specs()) {
    if (const absl::Status checked = CheckSpec(spec); !checked.ok())
      return absl::DataLossError(checked.message());
    before[spec.name()] =
        std::exchange(variables_.try_emplace(spec.name(), spec, seed_).first->second.columns(), {});
  }
  for (const pb::VariablesHead::Column& listed : head.columns()) {
    if (!before.contains(listed.variable()) || !pb::VariableSpec::Type_IsValid(listed.type()))
      return Error(absl::StatusCode::kDataLoss, "holds a slot of %s that does not fit it",
                   Quoted(listed.variable()));
    std::shared_ptr<VariableBlocks::Column> column = before[listed.variable()][listed.slot()];
    if (!column || column->created_at != listed.created_at())
      column = std::make_shared<VariableBlocks::Column>(TypeFrom(listed.type()), listed.elements(),
                                                        listed.created_at());
    variables_.at(listed.variable()).columns()[listed.slot()] = std::move(column);
  }
  return absl::OkStatus();
}

}  // namespace shoal
