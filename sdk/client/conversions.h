#pragma once

#include "proto/program.pb.h"
#include "shoal/optimizer.h"
#include "shoal/variable.h"

// Between the public types and the messages.
namespace shoal {

pb::VariableSpec ToProto(const VariableSpec& spec);
VariableSpec FromProto(const pb::VariableSpec& spec);

pb::Tensor ToProto(const Tensor& tensor);
absl::StatusOr<Tensor> FromProto(const pb::Tensor& tensor);

// Checked and completed as a manifest's is.
absl::StatusOr<pb::OptimizerSpec> ToProto(const Optimizer& optimizer);

// Such as "float32 [4, 2]".
std::string Describe(Type type, const Shape& shape);

// An error, which begins with `what` and gives both sides, unless the tensor is whole and like
// that.
absl::Status CheckTensor(const std::string& what, const Tensor& tensor, Type type,
                         const Shape& shape);

absl::Status CheckFinite(const std::string& what, const Tensor& tensor);

// Of a tensor with at least one dimension.
Shape WithRows(Shape shape, size_t rows);
size_t RowBytesOf(const Tensor& tensor);

}  // namespace shoal
