#include "master/dashboard/reporter.h"

namespace shoal {

absl::Status Reporter::Write(const Account& account) { return output_.WriteStatus(account.status); }

}  // namespace shoal
