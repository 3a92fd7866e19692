#include "operator/master_client.h"

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/net/token.h"
#include "lib/spec/spec.h"

namespace shoal {

absl::StatusOr<MasterClient> MasterClient::Create(const Address& rest, const std::string& token,
                                                  const pb::JobSpec& spec,
                                                  const std::string& authority) {
  const bool is_plain = authority.empty();
  SHOAL_ASSIGN_OR_RETURN(auto http,
                         HttpClient::WithCurl((is_plain ? "http://" : "https://") + rest.ToString(),
                                              {.timeout = std::min(LeaseOf(spec), absl::Seconds(1)),
                                               .authority = authority,
                                               .server_name = is_plain ? "" : kTlsName}));
  return MasterClient(std::move(http), token);
}

absl::StatusOr<pb::SupervisionReply> MasterClient::Supervise(const pb::Supervision& supervision) {
  SHOAL_ASSIGN_OR_RETURN(const HttpResponse response,
                         http_->Call({.method = "PUT",
                                      .path = "/v1/job/supervision",
                                      .authorization = Bearer(token_),
                                      .body = ToJsonText(supervision)}));
  if (response.status == 401) return absl::UnauthenticatedError("it has another token");
  if (response.status != 200) return absl::UnavailableError(response.ErrorMessage());
  pb::SupervisionReply reply;
  SHOAL_RETURN_IF_ERROR(FromOwnJsonText(response.body, reply));
  return reply;
}

}  // namespace shoal
