#include "lib/member/wire.h"

#include "lib/base/repeated.h"

namespace shoal {
namespace {

using Floats = ZeroCopyMessage::Floats;

template <typename Message, typename Visit>
void ForEachArray(Message& message, Visit visit) {
  for (pb::Values& table : *message.mutable_tables())
    visit(*table.mutable_values(), *table.mutable_narrow_values());
  visit(*message.mutable_dense(), *message.mutable_narrow_dense());
}

template <typename Message>
ZeroCopyMessage PackValues(Message& message) {
  ZeroCopyMessage packed;
  for (pb::Values& table : *message.mutable_tables()) {
    ZeroCopyMessage values;
    values.Take(pb::Values::kValuesFieldNumber, *table.mutable_values());
    values.Add(table);
    packed.Add(Message::kTablesFieldNumber, std::move(values));
  }
  message.clear_tables();
  packed.Take(Message::kDenseFieldNumber, *message.mutable_dense());
  packed.Add(message);
  return packed;
}

template <typename Batches>
ZeroCopyMessage PackBatches(const google::protobuf::MessageLite& message, int field,
                            Batches& batches) {
  ZeroCopyMessage packed;
  for (auto& batch : batches) packed.Add(field, PackValues(batch));
  batches.Clear();
  packed.Add(message);
  return packed;
}

}  // namespace

ZeroCopyMessage Pack(pb::PsRequest& request) {
  return PackBatches(request, pb::PsRequest::kPushesFieldNumber, *request.mutable_pushes());
}

ZeroCopyMessage Pack(pb::PsReply& reply) {
  return PackBatches(reply, pb::PsReply::kPullsFieldNumber, *reply.mutable_pulls());
}

template <typename Message>
void NarrowValues(const Kernels& kernels, Message& message) {
  ForEachArray(message, [&](Floats& values, std::string& narrow) {
    narrow.resize(size_t{2} * values.size());
    kernels.narrow(Half::kBfloat16, values.data(), values.size(), /*seed=*/0, narrow.data());
    values.Clear();
  });
}

template <typename Message>
void WidenValues(const Kernels& kernels, Message& message) {
  ForEachArray(message, [&](Floats& values, std::string& narrow) {
    const size_t count = narrow.size() / 2;
    kernels.widen(Half::kBfloat16, narrow.data(), count, Extend(values, count));
    narrow.clear();
  });
}

template void NarrowValues(const Kernels&, pb::Push&);
template void NarrowValues(const Kernels&, pb::Pulled&);
template void WidenValues(const Kernels&, pb::Push&);
template void WidenValues(const Kernels&, pb::Pulled&);

}  // namespace shoal
