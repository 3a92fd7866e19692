#include "master/workload/program/all_reduce.h"

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/net/rpc.h"
#include "lib/variables/elements.h"

namespace shoal {
namespace {

using Summand = pb::Summands::Summand;

bool IsSparse(const Summand& summand) { return !summand.dense_shape().empty(); }

std::string KindOf(const Summand& summand) {
  return absl::StrFormat(
      "%s %s %s", IsSparse(summand) ? "sparse" : "dense", NameOf(TypeFrom(summand.values().type())),
      ShapeText(View(IsSparse(summand) ? summand.dense_shape() : summand.values().shape())));
}

}  // namespace

absl::Status AddSummands(const pb::Summands& more, pb::Summands& sum) {
  if (more.summands_size() != sum.summands_size())
    return Invalid("it brings %d tensors, and those before it %d", more.summands_size(),
                   sum.summands_size());
  size_t bytes_in_all = 0;
  for (int i = 0; i < sum.summands_size(); ++i) {
    const Summand& next = more.summands(i);
    Summand& total = *sum.mutable_summands(i);
    const std::string& bytes = next.values().values();
    pb::Tensor& values = *total.mutable_values();
    if (KindOf(next) != KindOf(total) ||
        (!IsSparse(next) && bytes.size() != values.values().size()))
      return Invalid("its tensor %d is %s, and that of those before it is %s", i, KindOf(next),
                     KindOf(total));
    if (IsSparse(next)) {
      values.mutable_values()->append(bytes);
      total.mutable_indices()->MergeFrom(next.indices());
      bytes_in_all += values.values().size() + total.indices_size() * sizeof(int64_t);
    } else {
      const Type type = TypeFrom(values.type());
      AddElements(type, bytes.data(), bytes.size() / SizeOf(type), values.mutable_values()->data());
    }
  }
  if (bytes_in_all <= kLargestRpcMessage / 2) return absl::OkStatus();
  return Invalid("with its rows the sum has %d MiB, and can have %d", bytes_in_all >> 20,
                 kLargestRpcMessage / 2 >> 20);
}

}  // namespace shoal
