#include "master/dashboard/page.h"

namespace shoal {

HttpResponse DashboardPage() { return HttpResponse::Error(404, "NotFound", "try /v1/job"); }

}  // namespace shoal
