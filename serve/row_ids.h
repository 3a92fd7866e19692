#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "serve/saved_model.h"

namespace shoal {

// The ids that a model's keys were made from. A key is a hash, so they are found by reading data
// again and hashing what it holds.
class RowIds {
 public:
  struct Origin {
    std::string_view table;  // A feature's `table`, or else its name.
    std::string_view id;
  };

  // It begins with those that the model knows: its buckets, kept ids and candidates. `model` must
  // outlive it.
  explicit RowIds(const SavedModel& model);

  // Reads `entries`, or without any the job's own data. What of that is gone is only a warning,
  // since a model outlives its data. CANCELLED after a stop.
  absl::Status Find(FileSystem& files, std::span<const std::string> entries,
                    const std::stop_token& stop = {});

  // Valid until the next Find().
  std::optional<Origin> Of(Key key) const;

  const std::vector<std::string>& tables() const { return tables_; }  // Of the ids that are found.

  // Warns of rows whose ids have not been found.
  void LogUnknown() const;

 private:
  struct Entry {
    size_t begin;  // In `text_`.
    uint32_t size;
    uint32_t table;
  };

  void Note(Key key, std::string_view table, std::string_view id);
  std::vector<std::string> OwnFiles(FileSystem& files) const;
  absl::Status ReadFile(FileSystem& files, const std::string& path, const std::stop_token& stop);
  absl::Status ReadAs(const pb::JobSpec& spec, FileReader& file, const std::string& path,
                      const std::stop_token& stop);
  bool IsComplete() const { return entries_.size() >= rows_; }

  const SavedModel& model_;
  size_t rows_ = 0;  // In all tables. A user's model may have a key in several.
  absl::flat_hash_map<Key, Entry> entries_;
  std::string text_;
  std::vector<std::string> tables_;
  absl::flat_hash_map<std::string, uint32_t> table_numbers_;
};

}  // namespace shoal
