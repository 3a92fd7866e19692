#pragma once

#include <string>
#include <string_view>

#include "lib/net/http.h"
#include "master/dashboard/job_summary.h"

namespace shoal {

// The answer to GET /. It is the same for all jobs, and asks the REST routes for the rest.
HttpResponse DashboardPage();

// The same page with the summary in it, which asks nobody for anything.
std::string ReportPage(const JobSummary& summary);

// Whether it is the result of ReportPage(), in any release.
bool IsReportPage(std::string_view text);

}  // namespace shoal
