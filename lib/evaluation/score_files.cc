#include "lib/evaluation/score_files.h"

#include "lib/base/status.h"
#include "lib/io/checksum.h"

namespace shoal {
namespace {

constexpr int kBucketBits = 10;
constexpr int kBuckets = 1 << kBucketBits;

uint32_t BeginOf(const pb::ScoreFile& file, int bucket) {
  return bucket == 0 ? 0 : file.ends(bucket - 1);
}

}  // namespace

absl::StatusOr<pb::ScoreFile> WriteScores(FileSystem& files, const std::string& folder,
                                          const std::string& name, const GroupScores& scores) {
  pb::ScoreFile file;
  file.set_name(name);
  std::string bytes;
  const std::vector<uint32_t> order = scores.Order();
  auto next = order.begin();
  uint32_t checksum = 0;
  for (Key bucket = 0; bucket < kBuckets; ++bucket) {
    const size_t begin = bytes.size();
    for (; next != order.end() && scores.GroupOf(*next) >> (64 - kBucketBits) == bucket; ++next)
      bytes += scores.BytesOf(*next);
    checksum = Crc32c(std::string_view(bytes).substr(begin), checksum);
    file.add_ends(bytes.size());
    file.add_checksums(checksum);
  }
  SHOAL_RETURN_IF_ERROR(files.Replace(JoinPath(folder, name), bytes));
  return file;
}

std::vector<int> CutIntoRanges(std::span<const pb::ScoreFile> all) {
  constexpr int64_t kBytesInRange = 16 << 20;
  std::vector<int> ends;
  int64_t bytes = 0;
  for (int bucket = 0; bucket < kBuckets; ++bucket) {
    for (const pb::ScoreFile& file : all) bytes += file.ends(bucket) - BeginOf(file, bucket);
    if (bytes < kBytesInRange && (bucket + 1 < kBuckets || bytes == 0)) continue;
    ends.push_back(bucket + 1);
    bytes = 0;
  }
  return ends;
}

pb::ScoreRanges RangesOf(std::span<const pb::ScoreFile> all, int first_bucket, int end_bucket) {
  pb::ScoreRanges ranges;
  for (const pb::ScoreFile& file : all) {
    if (BeginOf(file, first_bucket) == BeginOf(file, end_bucket)) continue;
    pb::ScoreRanges::Range& range = *ranges.add_ranges();
    range.set_name(file.name());
    range.set_begin(BeginOf(file, first_bucket));
    range.set_end(BeginOf(file, end_bucket));
    range.set_begin_checksum(first_bucket == 0 ? 0 : file.checksums(first_bucket - 1));
    range.set_end_checksum(file.checksums(end_bucket - 1));
  }
  return ranges;
}

absl::Status ReadScores(FileSystem& files, const std::string& folder, const pb::ScoreRanges& ranges,
                        GroupScores& scores) {
  for (const pb::ScoreRanges::Range& range : ranges.ranges()) {
    const std::string path = JoinPath(folder, range.name());
    const absl::StatusOr<std::string> bytes = files.ReadRange(path, range.begin(), range.end());
    if (!bytes.ok() && !absl::IsNotFound(bytes.status())) return bytes.status();
    if (!bytes.ok() || Crc32c(*bytes, range.begin_checksum()) != range.end_checksum())
      return Error(absl::StatusCode::kDataLoss, "%s is gone or damaged", path);
    scores.Append(*bytes);
  }
  return absl::OkStatus();
}

}  // namespace shoal
