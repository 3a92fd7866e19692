#pragma once

#include "lib/model/kernels/kernels.h"
#include "lib/net/zero_copy_message.h"
#include "proto/ps.pb.h"

// How the values of pushes and pulls travel.
namespace shoal {

// For sending. They take the request's pushes and the reply's pulls away.
ZeroCopyMessage Pack(pb::PsRequest& request);
ZeroCopyMessage Pack(pb::PsReply& reply);

// To bfloat16. `Message` is pb::Push or pb::Pulled.
template <typename Message>
void NarrowValues(const Kernels& kernels, Message& message);

// Leaves a message that has floats as it is.
template <typename Message>
void WidenValues(const Kernels& kernels, Message& message);

}  // namespace shoal
