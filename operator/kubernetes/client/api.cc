#include "operator/kubernetes/client/api.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "lib/base/clock.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/file_system.h"
#include "lib/net/token.h"

namespace shoal::kubernetes {
namespace {

constexpr absl::Duration kRereadToken = absl::Minutes(1);
constexpr int kMostTries = 10;
constexpr size_t kLargestEvent = 16 << 20;

// Null unless it is a map. Drops what is large and of no use here.
Json Parse(std::string_view text) {
  const auto wanted = [](int /*depth*/, Json::parse_event_t event, Json& parsed) {
    return event != Json::parse_event_t::key || parsed != "managedFields";
  };
  Json json = Json::parse(text, wanted, /*allow_exceptions=*/false);
  return json.is_object() ? std::move(json) : Json();
}

// `status` is the Status object that came with `code`, if any did.
absl::Status ErrorOf(int64_t code, const Json& status) {
  std::string message = TextAt(status, "message");
  if (message.empty()) message = absl::StrFormat("the API server answered with status %d", code);
  // A webhook or a policy chooses its own code, most often 400 or 422.
  if (absl::StrContains(message, "denied the request") ||
      absl::StrContains(message, "denied request"))
    return absl::PermissionDeniedError(message);
  switch (code) {
    case 400:
    case 422: return absl::InvalidArgumentError(message);
    case 403:
      return absl::StrContains(message, "exceeded quota") ? absl::ResourceExhaustedError(message)
                                                          : absl::PermissionDeniedError(message);
    case 404: return absl::NotFoundError(message);
    case 409:
      return TextAt(status, "reason") == "AlreadyExists" ? absl::AlreadyExistsError(message)
                                                         : absl::AbortedError(message);
    case 410: return absl::OutOfRangeError(message);
    default:
      // A version from the future: the cluster's storage was restored from a backup.
      if (!FindIn(At(status, "details", "causes"), "reason", "ResourceVersionTooLarge").is_null())
        return absl::OutOfRangeError(message);
      return absl::UnavailableError(message);
  }
}

}  // namespace

absl::StatusOr<std::string> ReadCredential(const std::string& path) {
  SHOAL_ASSIGN_OR_RETURN(const std::string text, LocalFileSystem().ReadAll(path));
  return std::string(absl::StripAsciiWhitespace(text));
}

absl::StatusOr<std::unique_ptr<Api>> Api::Connect(const Cluster& cluster, Options options) {
  const std::string ca_file = JoinPath(cluster.credentials, "ca.crt");
  const std::string token_file = JoinPath(cluster.credentials, "token");
  SHOAL_RETURN_IF_ERROR(ReadCredential(ca_file).status());
  SHOAL_RETURN_IF_ERROR(ReadCredential(token_file).status());
  SHOAL_ASSIGN_OR_RETURN(auto http, HttpClient::WithCurl(cluster.url, {.timeout = options.timeout,
                                                                       .ca_file = ca_file,
                                                                       .stop = options.stop}));
  return std::make_unique<Api>(std::move(http), token_file, std::move(options));
}

absl::StatusOr<Json> Api::Create(const Resource& resource, const Json& object) {
  // Or else a misspelt field of a user's pod template would be dropped without a word.
  return Call(
      {.method = "POST",
       .path = resource.PathOf({.space = ObjectName::Of(object).space}) + "?fieldValidation=Strict",
       .body = Dump(object)});
}

absl::StatusOr<Json> Api::Replace(const Resource& resource, const Json& object) {
  return Call(
      {.method = "PUT", .path = resource.PathOf(ObjectName::Of(object)), .body = Dump(object)});
}

absl::StatusOr<Json> Api::Patch(const std::string& path, const Json& patch) {
  return Call({.method = "PATCH",
               .path = path,
               .body = Dump(patch),
               .content_type = patch.is_array() ? "application/json-patch+json"
                                                : "application/merge-patch+json"});
}

absl::Status Api::Delete(const std::string& path, const std::string& uid,
                         std::optional<int> grace_seconds) {
  Json options = {{"preconditions", {{"uid", uid}}}, {"propagationPolicy", "Background"}};
  if (grace_seconds) options["gracePeriodSeconds"] = *grace_seconds;
  const absl::Status status =
      Call({.method = "DELETE", .path = path, .body = Dump(options)}).status();
  return absl::IsNotFound(status) || absl::IsAborted(status) ? absl::OkStatus() : status;
}

absl::Status Api::Watch(const std::string& path,
                        const std::function<void(const std::string& type, Json object)>& take) {
  std::string line;  // An event is a line, however the stream is cut into pieces.
  const auto split = [&](std::string_view piece) -> absl::Status {
    for (size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;
         piece.remove_prefix(end + 1)) {
      Json event = Parse(std::exchange(line, {}).append(piece.substr(0, end)));
      if (!At(event, "object").is_object())
        return absl::UnavailableError("a watch sent something that is no event");
      const std::string type = TextAt(event, "type");
      if (type == "ERROR") return ErrorOf(NumberAt(event, "object", "code"), At(event, "object"));
      take(type, std::move(event["object"]));
    }
    line += piece;
    return line.size() > kLargestEvent ? absl::UnavailableError("a watch sent too large an event")
                                       : absl::OkStatus();
  };
  return Send({.method = "GET", .path = path}, split).status();
}

absl::StatusOr<Json> Api::Call(HttpRequest request) {
  SHOAL_ASSIGN_OR_RETURN(const std::string body, Send(std::move(request), nullptr));
  Json json = Parse(body);
  if (json.is_null()) return absl::UnavailableError("the API server answered " + Quoted(body));
  return json;
}

absl::StatusOr<std::string> Api::Send(HttpRequest request, const HttpClient::Sink& sink) {
  const absl::Time deadline = Now() + options_.timeout;
  bool was_unauthorized = false;
  for (int tries = 1;; ++tries) {
    SHOAL_ASSIGN_OR_RETURN(const std::string token, Token(/*reread=*/was_unauthorized));
    request.authorization = Bearer(token);
    absl::StatusOr<HttpResponse> response = http_->Call(request, sink);
    if (options_.on_call) options_.on_call(request.method, response.ok() ? response->status : 0);
    SHOAL_RETURN_IF_ERROR(response.status());
    if (response->status / 100 == 2) return std::move(response->body);
    if (response->status == 401 && !std::exchange(was_unauthorized, true)) continue;
    const absl::Duration pause = response->retry_after.value_or(absl::InfiniteDuration());
    if (tries == kMostTries || Now() + pause > deadline || !Pause(pause, options_.stop)) {
      return ErrorOf(response->status, Parse(response->body));
    }
  }
}

absl::StatusOr<std::string> Api::Token(bool reread) {
  const MutexLock lock(mutex_);
  if (reread || Now() > token_read_at_ + kRereadToken) {
    absl::StatusOr<std::string> fresh = ReadCredential(token_file_);
    if (fresh.ok()) token_ = *std::move(fresh);
    if (token_.empty()) return absl::UnavailableError("there is no token in " + token_file_);
    token_read_at_ = Now();
  }
  return token_;
}

}  // namespace shoal::kubernetes
