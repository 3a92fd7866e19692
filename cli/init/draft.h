#pragma once

#include <optional>
#include <string>

#include "cli/init/encoding_guess.h"
#include "cli/init/search.h"
#include "cli/init/target.h"
#include "lib/data/statistics/survey.h"
#include "proto/spec.pb.h"

namespace shoal::cli {

// A manifest in YAML, with a comment on each guess. `data` has the one entry to train on, and what
// the user said of its columns. `guess` is where its encoding came from, if the user named none.
std::string DraftManifest(const pb::DataSpec& data, const std::optional<EncodingGuess>& guess,
                          const Survey& survey, const Target& target, const Choice& choice);

}  // namespace shoal::cli
