#include "lib/net/access.h"

#include "absl/strings/ascii.h"
#include "lib/net/token.h"

namespace shoal {
namespace {

// A web page can have its own name resolve to loopback, and would then read the answers.
bool IsForeignHost(const HttpRequest& request, const Address& listen) {
  // A browser always names a host, and under TLS it has checked the name.
  if (!listen.IsLoopback() || request.host.empty() || request.is_encrypted) return false;
  const std::string host = absl::AsciiStrToLower(request.host);
  const bool has_port = host.find(':') != std::string::npos && !host.ends_with(']');
  const absl::StatusOr<Address> named = Address::Parse(has_port ? host : host + ":80");
  return !named.ok() || !named->IsLoopback();
}

}  // namespace

Access::Access(std::string token, bool token_for_reading, const Address& listen)
    : token_(std::move(token)), token_for_reading_(token_for_reading), listen_(listen) {}

std::optional<HttpResponse> Access::Refusal(const HttpRequest& request, Use use) const {
  if (IsForeignHost(request, listen_)) {
    return HttpResponse::Error(403, "Forbidden",
                               "this server is on loopback; call it localhost, 127.0.0.1 or [::1]");
  }
  const bool needs_token = use == Use::kChange || (use == Use::kRead && token_for_reading_);
  if (needs_token && request.is_exposed) {
    return HttpResponse::Error(426, "UpgradeRequired",
                               "this needs the token, which must not cross the network in the "
                               "clear; use https, or kubectl port-forward");
  }
  if (!needs_token || Presents(request.authorization, token_)) return std::nullopt;
  return HttpResponse::Error(
      401, "Unauthorized",
      "this needs the header 'Authorization: Bearer TOKEN' with the job's token");
}

}  // namespace shoal
