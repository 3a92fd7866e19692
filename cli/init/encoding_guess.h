#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"

namespace shoal::cli {

struct EncodingGuess {
  std::string encoding;
  std::string example;  // A value of the file in that encoding, for the user to judge the guess by.
};

// What the uchardet library makes of a text file that is not UTF-8. Nothing if it cannot tell, or
// if the file has a byte-order mark, which no guess could overrule.
absl::StatusOr<std::optional<EncodingGuess>> GuessEncoding(FileSystem& files,
                                                           const std::string& path);

}  // namespace shoal::cli
