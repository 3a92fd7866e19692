#pragma once

#include "proto/data.pb.h"
#include "proto/spec.pb.h"
#include "shoal/model.h"

// What a job tells its model.
namespace shoal {

Objective ObjectiveOf(const pb::JobSpec& spec, const pb::Statistics& statistics);

ModelSettings SettingsOf(const pb::JobSpec& spec, const pb::Statistics& statistics,
                         const std::string& instruction_set = "");

}  // namespace shoal
