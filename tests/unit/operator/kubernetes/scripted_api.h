#pragma once

#include <deque>
#include <fstream>

#include "absl/strings/str_format.h"
#include "lib/base/proto_json.h"
#include "operator/kubernetes/client/api.h"
#include "tests/support/matchers.h"

namespace shoal::kubernetes {

// An Api whose server gives the answers that a test has lined up: those that a real one gives too
// rarely to wait for. A watch arrives three bytes at a time.
class ScriptedApi {
 public:
  ScriptedApi() {
    SetToken("first");
    api_.emplace(std::make_unique<Server>(*this), token_file_, Api::Options{});
  }
  ~ScriptedApi() { std::remove(token_file_.c_str()); }

  Api& api() { return *api_; }
  void SetToken(const std::string& token) { std::ofstream(token_file_) << token << "\n"; }
  void Answer(HttpResponse response) { answers_.push_back(std::move(response)); }
  void Answer(int status, const Json& body) { Answer({.status = status, .body = Dump(body)}); }

  std::vector<HttpRequest> requests;

 private:
  class Server final : public HttpClient {
   public:
    explicit Server(ScriptedApi& script) : script_(script) {}

    absl::StatusOr<HttpResponse> Call(const HttpRequest& request, const Sink& sink) override {
      script_.requests.push_back(request);
      if (script_.answers_.empty()) return absl::UnavailableError("no answer");
      HttpResponse response = script_.answers_.front();
      script_.answers_.pop_front();
      for (size_t at = 0; sink && response.status == 200 && at < response.body.size(); at += 3) {
        if (absl::Status taken = sink(response.body.substr(at, 3)); !taken.ok()) return taken;
      }
      return response;
    }

   private:
    ScriptedApi& script_;
  };

  const std::string token_file_ =
      absl::StrFormat("%s/token-%d-%p", testing::TempDir(), getpid(), this);
  std::deque<HttpResponse> answers_;
  std::optional<Api> api_;
};

}  // namespace shoal::kubernetes
