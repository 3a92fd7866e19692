#pragma once

#include <nlohmann/json.hpp>

#include "serve/saved_model.h"

namespace shoal {

// How every description of a saved model begins.
inline nlohmann::ordered_json IdentityOf(const SavedModel& saved) {
  const pb::CommitRecord& commit_record = saved.commit_record();
  return {{"name", commit_record.job().metadata().name()},
          {"type", pb::ModelSpec::Type_Name(saved.spec().model().type())},
          {"task", pb::ModelSpec::Task_Name(saved.spec().model().task())},
          {"modelVersion", VersionOf(commit_record.checkpoint())},
          {"checkpoint", commit_record.checkpoint().number()}};
}

}  // namespace shoal
