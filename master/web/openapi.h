#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/net/access.h"

namespace shoal {

// What a client needs to know of a route.
struct Operation {
  const char* method;
  std::string_view path;
  Use use;
  const char* id;
  const char* summary;
  // These name a message of proto/status.proto or another schema of the document. `gives` may be a
  // media type instead.
  std::string_view gives;
  std::string_view takes;
  std::vector<int> refusals;  // Besides those that Access and the server give.
};

// In OpenAPI 3.1.
std::string DescribeMasterApi(const std::vector<Operation>& operations);

}  // namespace shoal
