#pragma once

#include "lib/net/http.h"

namespace shoal {

// The answer to GET /. It is the same for all jobs, and asks the REST routes for the rest.
HttpResponse DashboardPage();

}  // namespace shoal
