#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace shoal {

inline constexpr const char* kS3Refusal =
    "S3 refuses the credentials; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and what they may "
    "do";

// Sends one bucket the requests that Arrow's client cannot, through libcurl. Arrow has no
// conditional PUT, cannot list unfinished uploads, gives all parts of an upload one size, and puts
// a folder's marker after each delete. Thread-safe.
struct S3Client {
  struct Credentials {
    std::string access_key;
    std::string secret_key;
    std::string session_token;
  };
  struct Request {
    const char* method;
    std::string key;    // Empty for the bucket itself.
    std::string query;  // Sorted and escaped, as its signature needs it.
    std::string_view body;
    bool only_if_absent = false;
  };
  struct Answer {
    long status = 0;
    std::string body;
    std::string etag;
    std::string region;  // Of the bucket, if the server says.
  };

  // Tries once, and any answer is OK.
  absl::StatusOr<Answer> Exchange(const Request& request) const;

  // Tries a few times, and only a success is OK. ALREADY_EXISTS if the object was to be absent.
  absl::StatusOr<Answer> Send(const Request& request) const;

  // The bucket's region. Any answer names it, even a refusal, unless the store has no regions.
  absl::StatusOr<std::string> FindRegion() const;

  std::string url;  // Of the bucket.
  std::string region;
  std::string ca_file;
  std::function<Credentials()> credentials;  // Without them, requests are not signed.
};

// The text of each element of that name in one of S3's answers.
std::vector<std::string> ElementsIn(std::string_view xml, const std::string& name);

// Text as one step of a URL's path, or one value of its query.
std::string Escaped(std::string_view text);

}  // namespace shoal
