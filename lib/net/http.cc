#include "lib/net/http.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "lib/base/proto_json.h"

namespace shoal {

HttpResponse HttpResponse::Error(int status, const std::string& code, const std::string& message) {
  return {.status = status,
          .body = Dump({{"error", {{"code", code}, {"message", message}}}}) + "\n"};
}

HttpResponse HttpResponse::Only(const std::string& method, const HttpRequest& request) {
  HttpResponse response = Error(405, "MethodNotAllowed", request.path + " takes " + method);
  response.allow = method;
  return response;
}

std::string HttpResponse::ErrorMessage() const {
  const auto json = nlohmann::json::parse(body, nullptr, /*allow_exceptions=*/false);
  const nlohmann::json::json_pointer message("/error/message");
  if (json.contains(message) && json.at(message).is_string()) return json.at(message);
  return absl::StrFormat("the server answered with status %d", status);
}

}  // namespace shoal
