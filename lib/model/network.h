#pragma once

#include <memory>

#include "lib/model/kernels/kernels.h"
#include "lib/model/model.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

// The built-in models. Each one's score is a sum of terms:
//
//              bias   first order   pairwise   MLP
//   linear      x         x
//   fm          x         x            x
//   wideDeep    x         x                     x
//   deepfm      x         x            x        x
//
// The ids of all features live in one table, which their keys keep apart.
namespace shoal {

pb::ModelLayout NetworkLayout(const pb::JobSpec& spec, const pb::Statistics& statistics);

std::unique_ptr<Model> MakeNetwork(const pb::JobSpec& spec, const pb::Statistics& statistics,
                                   const Kernels& kernels);

}  // namespace shoal
