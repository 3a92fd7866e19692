// For a reader of your own: its position, saved with the model. What was read after the last save
// is read again after a restore, so records count at least once.
#pragma once

#include <optional>
#include <string>

#include "shoal/loop.h"

namespace shoal {

// This worker's row of the variables SOURCE/state and SOURCE/offset.
class SavedPosition {
 public:
  // A row is a 4-byte length, the position, and zeros.
  static constexpr size_t kRowBytes = 131072;

  struct Position {
    std::string state;  // Any bytes.
    int64_t offset = 0;

    bool operator==(const Position&) const = default;
  };

  // `client` must outlive it.
  static absl::StatusOr<SavedPosition> Open(Client& client, const std::string& source);

  // Absent for the beginning.
  absl::StatusOr<std::optional<Position>> Load();

  // Returns whether it wrote anything, which it does not if the position is the one last seen.
  absl::StatusOr<bool> Save(const Position& position);

 private:
  explicit SavedPosition(Client& client) : client_(&client) {}

  Client* client_;
  std::vector<Variable> variables_;
  std::optional<Position> last_;
};

class Reader {
 public:
  virtual ~Reader() = default;

  virtual SavedPosition::Position position() const = 0;

  // Stops, drops whatever it has read ahead, and starts again from there, or from the beginning.
  virtual absl::Status Seek(const std::optional<SavedPosition::Position>& position) = 0;
};

// Seeks at each connection, and saves on every `every`th step and at the end. `reader` must outlive
// it.
std::shared_ptr<Hook> ReaderHook(std::string source, Reader& reader, int64_t every = 100);

}  // namespace shoal
