#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/spec.pb.h"
#include "proto/stream.pb.h"

struct rd_kafka_s;
struct rd_kafka_queue_s;

namespace shoal {

// The messages of one range of offsets. Tombstones are left out.
struct Messages {
  struct Message {
    int64_t offset;
    size_t end;  // In `bytes`.
  };
  std::string bytes;  // Padded, so that a field can be a Value::Word where it lies.
  std::vector<Message> all;
  absl::Time oldest = absl::InfiniteFuture();
  // Where the rest of the range begins, if it has too many bytes to hold at once.
  std::optional<int64_t> rest;
};

// A connection to a Kafka cluster, through librdkafka. It joins no consumer group, and sees only
// committed transactions. Each call takes a few seconds at most without an answer, and is then
// UNAVAILABLE, or PERMISSION_DENIED if a broker has refused the login. For one thread at a time.
class KafkaClient {
 public:
  // Secrets come from the environment, and go nowhere but to the library.
  static absl::StatusOr<std::unique_ptr<KafkaClient>> Create(const pb::KafkaSpec& spec,
                                                             const std::string& group = "");
  KafkaClient() = default;
  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;
  ~KafkaClient();

  // How many partitions a topic has. NOT_FOUND if there is no such topic.
  absl::StatusOr<int> CountPartitions(const std::string& topic);
  // Empty until a broker has answered.
  std::string ClusterId();

  // For each partition: its first offset, the one after its last committed record, or the first
  // that is not older than a time in milliseconds, which is negative if there is none.
  static constexpr int64_t kFirst = -2;
  static constexpr int64_t kLast = -1;
  absl::StatusOr<std::vector<int64_t>> FindOffsets(std::span<const pb::OffsetRange> partitions,
                                                   int64_t when);

  // Begins to store each `begin` under the consumer group. AwaitCommit() gives the outcome, or
  // nothing if that is still open after `patience`.
  absl::Status BeginCommit(std::span<const pb::OffsetRange> partitions);
  std::optional<absl::Status> AwaitCommit(absl::Duration patience);

  // By range, each of another partition. CANCELLED soon after `wanted` turns false, and an error
  // for which AreRecordsLost() holds if retention has deleted some.
  absl::StatusOr<std::vector<Messages>> Fetch(std::span<const pb::OffsetRange> ranges,
                                              const std::function<bool()>& wanted);

 private:
  class Fetching;

  absl::Status Trouble(int error);
  absl::Status ExplainMissingOffset(const pb::OffsetRange& range);

  std::string brokers_;
  rd_kafka_s* handle_ = nullptr;
  rd_kafka_queue_s* commit_answers_ = nullptr;
  // The library's threads set it when records arrive, even if they then drop them as aborted.
  std::atomic<bool> has_received_ = false;
  // What the library has said since the last call that went wrong.
  std::string complaint_;
  bool is_refused_ = false;
};

// The value of an environment variable that a field of spec.data.stream.kafka names.
absl::StatusOr<std::string> SecretFrom(const std::string& variable, const char* field);

}  // namespace shoal
