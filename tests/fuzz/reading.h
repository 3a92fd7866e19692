#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/data/features/transformer.h"
#include "lib/data/formats/open.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/spec/spec.h"

namespace shoal::fuzz {

class Bytes final : public FileReader {
 public:
  explicit Bytes(std::string_view bytes) : bytes_(bytes), info_{.size = std::ssize(bytes)} {}

  const FileInfo& info() const override { return info_; }
  absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override {
    return bytes_.copy(buffer.data(), buffer.size(), std::min(offset, info_.size));
  }

 private:
  const std::string_view bytes_;
  const FileInfo info_;
};

// `data` is what spec.data has beside `train`.
inline pb::JobSpec SpecWith(const std::string& data) {
  const absl::StatusOr<pb::Job> job = ParseJob(
      "{apiVersion: shoal.dev/v1, kind: ShoalJob, metadata: {name: a}, spec: {data: {train: [f], " +
      data + "}}}");
  SHOAL_CHECK(job.ok());
  return job->spec();
}

inline constexpr const char* kEveryFeature =
    "label: {columns: [label]}, weightColumn: w, features: [{type: numeric, columns: [x]},"
    "{type: numeric, columns: [x], transform: bucketize, boundaries: [0, 1]}, {type: categorical, "
    "columns: [a]},"
    "{type: categorical, columns: [b], separator: '|', weightColumn: v}, {type: cross, columns: "
    "[a, b]}]";

// From bytes to a batch. Whatever they are, an error must be one that a user can be told.
inline void Read(std::string_view bytes, const pb::JobSpec& spec, Labels labels) {
  const Features features(spec);
  pb::Statistics statistics;
  statistics.mutable_means()->Resize(2, 0);
  statistics.mutable_deviations()->Resize(2, 1);
  statistics.set_fields(3);
  Transformer transformer(features, statistics);
  Records records = transformer.NewRecords();
  Records batch = transformer.NewRecords();
  Bytes file(bytes);
  absl::StatusOr<BatchStream> stream = BatchStream::Open(file, {"f", features, labels});
  absl::StatusOr<bool> more = stream.ok() ? stream->Next() : stream.status();
  for (int count = 0; more.value_or(false) && count < 20; ++count, more = stream->Next()) {
    for (size_t i = 0; i < stream->batch().size(); ++i) {
      if (!stream->batch().is_good(i)) continue;
      transformer.Add(stream->batch()[i], records);
      batch.AddFrom(records, records.size() - 1);
    }
  }
  SHOAL_CHECK(more.ok() ||
              (absl::IsInvalidArgument(more.status()) && more.status().message()[0] == 'f'));
  const KeyLists ids = batch.batch().ids;
  SHOAL_CHECK(std::ranges::equal(ids.keys, records.batch().ids.keys));
  SHOAL_CHECK((ids.ends.empty() ? ids.keys.size() : ids.ends.size()) ==
              batch.size() * features.keyed_inputs(statistics));
  SHOAL_CHECK(ids.ends.empty() ||
              (std::ranges::is_sorted(ids.ends) && ids.ends.back() == ids.keys.size() &&
               ids.weights.size() == ids.keys.size()));
}

// As `shoal init` reads, which takes in the columns that no feature names. All must come as UTF-8.
inline void ReadEveryColumn(std::string_view bytes, const pb::JobSpec& spec) {
  const Features features(spec);
  Bytes file(bytes);
  const auto rows = OpenColumns(file, {.path = "f", .features = features, .everything = true});
  for (int count = 0; rows.ok() && count < 1000 && (*rows)->Next(1).value_or(false); ++count) {
    for (const Column& column : (*rows)->batch().columns) SHOAL_CHECK(IsUtf8(TextOf(column[0])));
  }
}

}  // namespace shoal::fuzz
