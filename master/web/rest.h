#pragma once

#include "absl/status/statusor.h"
#include "lib/net/access.h"
#include "lib/net/http.h"
#include "proto/status.pb.h"

namespace shoal {

// What the REST routes need from a master. Thread-safe.
class JobApi {
 public:
  virtual ~JobApi() = default;

  virtual pb::JobStatus Status() = 0;
  // Somebody keeps asking, so the master is to stay until they have seen the job's end.
  virtual void OnWatched() = 0;
  virtual pb::EventList Events() = 0;
  virtual pb::History History() = 0;
  virtual pb::PartitionMap Partitions() = 0;
  virtual absl::Status Scale(const pb::Scale& scale) = 0;
  virtual absl::Status RollBack(const pb::Rollback& request) = 0;
  virtual pb::SupervisionReply Supervise(const pb::Supervision& supervision) = 0;
};

HttpResponse Route(const HttpRequest& request, JobApi& job, const Access& access);

}  // namespace shoal
