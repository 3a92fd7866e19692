#pragma once

#include "lib/model/kernels/kernels.h"
#include "proto/ps.pb.h"

// Sends the values of a push or of a pull's reply as bfloat16. `Message` is pb::Push or pb::Pulled.
namespace shoal {

template <typename Message>
void NarrowValues(const Kernels& kernels, Message& message);

// Leaves a message that has floats as it is.
template <typename Message>
void WidenValues(const Kernels& kernels, Message& message);

}  // namespace shoal
