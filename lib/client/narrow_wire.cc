#include "lib/client/narrow_wire.h"

#include "lib/core/repeated.h"

namespace shoal {
namespace {

using Floats = google::protobuf::RepeatedField<float>;

template <typename Message, typename Visit>
void ForEachArray(Message& message, Visit visit) {
  for (pb::Values& table : *message.mutable_tables())
    visit(*table.mutable_values(), *table.mutable_narrow_values());
  visit(*message.mutable_dense(), *message.mutable_narrow_dense());
}

}  // namespace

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
