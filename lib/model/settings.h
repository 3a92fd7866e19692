#pragma once

#include "proto/data.pb.h"
#include "proto/model.pb.h"
#include "proto/spec.pb.h"
#include "shoal/model.h"

// What a job tells its model.
namespace shoal {

double MeanOfLabel(const pb::Statistics& statistics, size_t label);

Objective ObjectiveOf(const pb::JobSpec& spec, const pb::Statistics& statistics);

ModelSettings SettingsOf(const pb::JobSpec& spec, const pb::Statistics& statistics,
                         const std::string& instruction_set = "");

// Whether its batches are centred and damped. A model without a bias follows its optimizer's
// formula exactly instead, with any number of workers.
bool AllowsForLag(const pb::JobSpec& spec, const pb::ModelLayout& layout);

}  // namespace shoal
