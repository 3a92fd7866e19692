#pragma once

#include <string>

#include "lib/net/http.h"
#include "proto/status.pb.h"

// What the master tells Prometheus.
namespace shoal {

HttpResponse MetricsOf(const pb::JobStatus& status);

// The job's processes, as HTTP service discovery lists them. `master` is its own HOST:PORT.
HttpResponse ScrapeTargetsOf(const pb::JobStatus& status, const std::string& master);

}  // namespace shoal
