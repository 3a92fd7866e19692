#include "sdk/client/write.h"

#include <cmath>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "sdk/client/conversions.h"

namespace shoal {
namespace {

absl::Status CheckId(const pb::VariableSpec& spec, const VariableShape& shape, Id id) {
  if (id.high != 0 && spec.kind() != pb::VariableSpec::HASHED128) {
    return Invalid("the variable %s is %s, and cannot take the 128-bit key (%d, %d)",
                   Quoted(spec.name()), Describe(spec), id.high, id.low);
  }
  if (shape.Has(id, /*is_block=*/false)) return absl::OkStatus();
  return Invalid("the variable %s has %s, counted from 0, and so no row %d", Quoted(spec.name()),
                 Counted(shape.rows(), "row"), id.low);
}

}  // namespace

absl::Status CheckBytes(double bytes) {
  constexpr int kMostMiB = kLargestRpcMessage / 2 >> 20;
  if (bytes <= kMostMiB * 0x1p20) return absl::OkStatus();
  return Invalid("one call can carry %d MiB, but this has %.0f; take some rows at a time", kMostMiB,
                 std::ceil(bytes / 0x1p20));
}

absl::StatusOr<std::vector<Destination>> DestinationsOf(const pb::VariableSpec& spec,
                                                        const std::optional<Ids>& ids,
                                                        int partitions) {
  const VariableShape shape(spec);
  if (!ids && shape.is_hashed())
    return Invalid("the variable %s is %s, and needs keys", Quoted(spec.name()), Describe(spec));
  const size_t rows = ids ? ids->size() : shape.rows();
  SHOAL_RETURN_IF_ERROR(CheckBytes(
      static_cast<double>(rows) * static_cast<double>(shape.row_bytes() + (ids ? sizeof(Id) : 0))));
  std::vector<Destination> destinations;
  for (size_t row = 0; row < rows; row += destinations.back().rows) {
    const Id id = ids ? (*ids)[row] : Id(std::ssize(destinations));
    if (ids) SHOAL_RETURN_IF_ERROR(CheckId(spec, shape, id));
    const VariableShape::Place place = shape.PlaceOf(id, /*is_block=*/!ids);
    destinations.push_back({shape.PartitionOf(place.block, partitions), id, row, place.rows});
  }
  return destinations;
}

absl::Status Write::Add(pb::Change::Operation operation, const pb::VariableSpec& spec,
                        const std::optional<Ids>& ids, const Tensor& values) {
  const Shape whole(spec.shape().begin(), spec.shape().end());
  if (ids || spec.kind() == pb::VariableSpec::INDEXED) {
    SHOAL_RETURN_IF_ERROR(CheckTensor(
        absl::StrFormat("the %s for %s%s",
                        operation == pb::Change::GRADIENT ? "gradient" : "tensor",
                        ids ? Counted(std::ssize(*ids), "row") + " of " : "", Quoted(spec.name())),
        values, TypeFrom(spec.type()), ids ? WithRows(whole, ids->size()) : whole));
  }
  pb::Change change;
  change.set_operation(operation);
  return Split(change, spec, ids, &values);
}

absl::Status Write::Add(const Gradients& gradients, const Optimizer& optimizer) {
  SHOAL_ASSIGN_OR_RETURN(const pb::OptimizerSpec usual, ToProto(optimizer));
  for (const Gradients::Entry& entry : gradients.entries()) {
    SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, connection_.Usable(entry.variable));
    if (!facts->spec().trainable())
      return Invalid("the variable %s, which is %s, is not trainable", Quoted(entry.variable),
                     Describe(facts->spec()));
    SHOAL_RETURN_IF_ERROR(Add(pb::Change::GRADIENT, facts->spec(), entry.ids, entry.values));
    SHOAL_RETURN_IF_ERROR(CheckFinite("the gradient for " + Quoted(entry.variable), entry.values));
    SHOAL_ASSIGN_OR_RETURN(const pb::OptimizerSpec own,
                           entry.optimizer ? ToProto(*entry.optimizer) : usual);
    commit_.mutable_optimizers()->insert({entry.variable, own});
  }
  return absl::OkStatus();
}

absl::Status Write::Split(const pb::Change& change, const pb::VariableSpec& spec,
                          const std::optional<Ids>& ids, const Tensor* values) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<Destination> destinations,
                         DestinationsOf(spec, ids, connection_.session().partitions()));
  const size_t row_bytes = values != nullptr ? VariableShape(spec).row_bytes() : 0;
  bytes_ += destinations.size() * sizeof(Id) + (values != nullptr ? values->bytes().size() : 0);
  SHOAL_RETURN_IF_ERROR(CheckBytes(static_cast<double>(bytes_)));
  std::map<int, pb::Change*> shares;
  for (const Destination& to : destinations) {
    pb::Change*& share = shares[to.partition];
    if (share == nullptr) {
      share = &(*requests_[to.partition].mutable_write()->add_changes() = change);
      share->mutable_rows()->set_variable(spec.name());
      share->mutable_rows()->set_by_block(!ids);
    }
    AddId(to.id, *share->mutable_rows()->mutable_keys());
    if (values != nullptr)
      share->mutable_values()->append(values->bytes(), to.first_row * row_bytes,
                                      to.rows * row_bytes);
  }
  return absl::OkStatus();
}

void Write::AddEverywhere(pb::Change change, const std::string& variable) {
  change.mutable_rows()->set_variable(variable);
  for (int partition = 0; partition < connection_.session().partitions(); ++partition)
    *requests_[partition].mutable_write()->add_changes() = change;
}

absl::StatusOr<pb::Answer> Write::Commit() {
  return connection_.session().Write(std::move(requests_), std::move(commit_));
}

}  // namespace shoal
