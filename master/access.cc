#include "master/access.h"

#include "lib/net/token.h"

namespace shoal {

Access::Access(std::string token, const pb::SecuritySpec& /*security*/, const Address& /*listen*/)
    : token_(std::move(token)) {}

std::optional<HttpResponse> Access::Refusal(const HttpRequest& request, Use use) const {
  if (use != Use::kChange || Presents(request.authorization, token_)) return std::nullopt;
  return HttpResponse::Error(
      401, "Unauthorized",
      "this needs the header 'Authorization: Bearer TOKEN' with the job's token");
}

}  // namespace shoal
