#pragma once

#include <string>
#include <string_view>

#include "lib/net/http.h"
#include "master/dashboard/account.h"

namespace shoal {

// The answer to GET /. It is the same for all jobs, and asks the REST routes for the rest.
HttpResponse DashboardPage();

// The same page with the account in it, which asks nobody for anything.
std::string ReportPage(const Account& account);

// Whether it is the result of ReportPage(), in any release.
bool IsReportPage(std::string_view text);

}  // namespace shoal
