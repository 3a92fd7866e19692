#pragma once

#include <optional>
#include <string>

#include "lib/net/http.h"

namespace shoal {

// What a route does with the job.
enum class Use {
  kNone,  // It tells nothing of it: a probe, or a page that is the same for all jobs.
  kRead,
  kChange,
};

// Who may use the HTTP routes of a job's process.
class Access {
 public:
  Access(std::string token, bool token_for_reading, const Address& listen);

  // The answer to a request that may not go on.
  std::optional<HttpResponse> Refusal(const HttpRequest& request, Use use) const;

 private:
  const std::string token_;
  const bool token_for_reading_;
  const Address listen_;
};

}  // namespace shoal
