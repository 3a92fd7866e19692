#include "master/access.h"

#include "lib/net/token.h"

namespace shoal {

Access::Access(std::string token, const pb::SecuritySpec& security, const Address& listen)
    : token_(std::move(token)), token_for_reading_(security.token_for_reading()), listen_(listen) {}

std::optional<HttpResponse> Access::Refusal(const HttpRequest& request, Use use) const {
  if (IsForeignHost(request, listen_)) {
    return HttpResponse::Error(403, "Forbidden",
                               "this master is on loopback; call it localhost, 127.0.0.1 or [::1]");
  }
  const bool needs_token = use == Use::kChange || (use == Use::kRead && token_for_reading_);
  if (!needs_token || Presents(request.authorization, token_)) return std::nullopt;
  return HttpResponse::Error(
      401, "Unauthorized",
      "this needs the header 'Authorization: Bearer TOKEN' with the job's token");
}

}  // namespace shoal
