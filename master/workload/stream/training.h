#pragma once

#include <memory>

#include "master/job_state.h"
#include "master/workload/stage.h"

namespace shoal {

// Trains on a stream's committed portions, in async or in sync mode. Pure.
class StreamTraining : public Stage {
 public:
  // `job` must outlive the result.
  static std::unique_ptr<StreamTraining> For(JobState& job);

  // Takes up the portions that the commit record has now. Call it in each pass.
  virtual void Follow() = 0;

  bool trains() const final { return true; }
};

}  // namespace shoal
