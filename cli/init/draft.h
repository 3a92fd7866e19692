#pragma once

#include <string>

#include "cli/init/search.h"
#include "cli/init/target.h"
#include "lib/data/statistics/survey.h"
#include "proto/spec.pb.h"

namespace shoal::cli {

// A manifest in YAML, with a comment on each guess. `data` has the one entry to train on, and what
// the user said of its columns.
std::string DraftManifest(const pb::DataSpec& data, const Survey& survey, const Target& target,
                          const Choice& choice);

}  // namespace shoal::cli
