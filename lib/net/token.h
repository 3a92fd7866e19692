#pragma once

#include <string>
#include <string_view>

// A job's shared secret.
namespace shoal {

// Processes get the token through this variable, because others can read a command line.
inline constexpr const char* kTokenVariable = "SHOAL_TOKEN";

std::string NewToken();

// The value of an Authorization header that presents `token`.
std::string Bearer(const std::string& token);

// Takes the same time wherever the two differ.
bool Presents(std::string_view authorization, const std::string& token);

}  // namespace shoal
