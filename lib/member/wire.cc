#include "lib/member/wire.h"

#include "lib/base/repeated.h"

namespace shoal {
namespace {

using Floats = Parcel::Floats;

template <typename Message, typename Visit>
void ForEachArray(Message& message, Visit visit) {
  for (pb::Values& table : *message.mutable_tables())
    visit(*table.mutable_values(), *table.mutable_narrow_values());
  visit(*message.mutable_dense(), *message.mutable_narrow_dense());
}

template <typename Message>
Parcel PackValues(Message& message) {
  Parcel parcel;
  for (pb::Values& table : *message.mutable_tables()) {
    Parcel values;
    values.Take(pb::Values::kValuesFieldNumber, *table.mutable_values());
    values.Add(table);
    parcel.Add(Message::kTablesFieldNumber, std::move(values));
  }
  message.clear_tables();
  parcel.Take(Message::kDenseFieldNumber, *message.mutable_dense());
  parcel.Add(message);
  return parcel;
}

template <typename Batches>
Parcel PackBatches(const google::protobuf::MessageLite& message, int field, Batches& batches) {
  Parcel parcel;
  for (auto& batch : batches) parcel.Add(field, PackValues(batch));
  batches.Clear();
  parcel.Add(message);
  return parcel;
}

}  // namespace

Parcel Pack(pb::PsRequest& request) {
  return PackBatches(request, pb::PsRequest::kPushesFieldNumber, *request.mutable_pushes());
}

Parcel Pack(pb::PsReply& reply) {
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
