#include "lib/stream/kafka/client.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <cstdlib>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/stream/source.h"

namespace shoal {
namespace {

constexpr int kTimeoutMillis = 2000;
constexpr size_t kMostBytesInFetch = 32 << 20;

template <auto kDestroy>
struct Destroy {
  template <typename T>
  void operator()(T* object) const {
    kDestroy(object);
  }
};
using Topic = std::unique_ptr<rd_kafka_topic_t, Destroy<rd_kafka_topic_destroy>>;
using Queue = std::unique_ptr<rd_kafka_queue_t, Destroy<rd_kafka_queue_destroy>>;
using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_t,
                                      Destroy<rd_kafka_topic_partition_list_destroy>>;

template <typename OffsetOf>
PartitionList ListOf(std::span<const pb::OffsetRange> partitions, OffsetOf offset_of) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const pb::OffsetRange& one : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), one.topic().c_str(), one.partition())->offset =
        offset_of(one);
  }
  return list;
}

// Has `has_received`, an atomic bool, set by each response that is large enough to hold many
// records.
rd_kafka_resp_err_t WatchResponses(rd_kafka_t* handle, const rd_kafka_conf_t* /*conf*/,
                                   void* has_received, char* /*why*/, size_t /*why_size*/) {
  const auto on_response = [](rd_kafka_t*, int, const char*, int32_t, int16_t api, int16_t, int32_t,
                              size_t size, int64_t, rd_kafka_resp_err_t, void* flag) {
    constexpr int16_t kFetchApi = 1;
    if (api == kFetchApi && size >= 64 << 10) *static_cast<std::atomic<bool>*>(flag) = true;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  return rd_kafka_interceptor_add_on_response_received(handle, "shoal", on_response, has_received);
}

absl::StatusOr<std::map<std::string, std::string>> PropertiesOf(const pb::KafkaSpec& spec) {
  std::map<std::string, std::string> properties = {
      {"bootstrap.servers", absl::StrJoin(spec.brokers(), ",")},
      {"client.id", "shoal"},
      {"isolation.level", "read_committed"},
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"auto.offset.reset", "error"},
      {"allow.auto.create.topics", "false"},
      {"enable.partition.eof", "true"},
      {"check.crcs", "true"},
      // A fetch that waits for more holds up the next range's, and what lies beyond a range is
      // waste.
      {"fetch.wait.max.ms", "10"},
      {"max.partition.fetch.bytes", "524288"},
      {"fetch.error.backoff.ms", "100"},
      {"reconnect.backoff.max.ms", "1000"},
      // It joins no group, so this only limits how long a commit, and so the client's end, waits
      // for a broker.
      {"session.timeout.ms", "3000"},
      {"socket.nagle.disable", "true"},
      {"socket.keepalive.enable", "true"},
      {"security.protocol",
       std::string(spec.has_sasl() ? "sasl_" : "") + (spec.has_tls() ? "ssl" : "plaintext")}};
  const pb::KafkaTlsSpec& tls = spec.tls();
  if (spec.has_tls()) properties["ssl.endpoint.identification.algorithm"] = "https";
  if (tls.has_ca_file()) properties["ssl.ca.location"] = tls.ca_file();
  if (tls.has_key_file()) {
    properties["ssl.certificate.location"] = tls.certificate_file();
    properties["ssl.key.location"] = tls.key_file();
  }
  if (tls.has_key_password_env()) {
    SHOAL_ASSIGN_OR_RETURN(properties["ssl.key.password"],
                           SecretFrom(tls.key_password_env(), "tls.keyPasswordEnv"));
  }
  if (spec.has_sasl()) {
    properties["sasl.mechanism"] = spec.sasl().has_mechanism() ? spec.sasl().mechanism() : "PLAIN";
    properties["sasl.username"] = spec.sasl().username();
    SHOAL_ASSIGN_OR_RETURN(properties["sasl.password"],
                           SecretFrom(spec.sasl().password_env(), "sasl.passwordEnv"));
  }
  return properties;
}

}  // namespace

// The message leaves the name out, in case someone has put the password there.
absl::StatusOr<std::string> SecretFrom(const std::string& variable, const char* field) {
  if (const char* secret = std::getenv(variable.c_str()); secret != nullptr) return secret;
  return Invalid(
      "spec.data.stream.kafka.%s: the environment has no such variable; set it for the "
      "master and the workers",
      field);
}

absl::StatusOr<std::unique_ptr<KafkaClient>> KafkaClient::Create(const pb::KafkaSpec& spec,
                                                                 const std::string& group) {
  SHOAL_ASSIGN_OR_RETURN(auto properties, PropertiesOf(spec));
  if (!group.empty()) properties["group.id"] = group;
  auto client = std::make_unique<KafkaClient>();
  client->brokers_ = properties["bootstrap.servers"];

  std::array<char, 512> why{};
  std::unique_ptr<rd_kafka_conf_t, Destroy<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), why.data(), why.size()) !=
        RD_KAFKA_CONF_OK)
      return Invalid("spec.data.stream.kafka: librdkafka refuses its %s", name);
  }
  rd_kafka_conf_set_log_cb(conf.get(), nullptr);
  rd_kafka_conf_set_opaque(conf.get(), client.get());
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int error, const char* reason, void* own) {
    KafkaClient& self = *static_cast<KafkaClient*>(own);
    const bool refuses =
        error == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
        (error == RD_KAFKA_RESP_ERR__SSL && absl::StrContains(reason, "certificate"));
    if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || (self.is_refused_ && !refuses)) return;
    self.complaint_ = reason;
    self.is_refused_ = refuses;
  });
  rd_kafka_conf_interceptor_add_on_new(conf.get(), "shoal", WatchResponses, &client->has_received_);
  client->handle_ = rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), why.data(), why.size());
  if (client->handle_ == nullptr) return Invalid("spec.data.stream.kafka: %s", why.data());
  std::ignore = conf.release();  // The handle owns it now.
  client->commit_answers_ = rd_kafka_queue_new(client->handle_);
  return client;
}

KafkaClient::~KafkaClient() {
  if (commit_answers_ != nullptr) rd_kafka_queue_destroy(commit_answers_);
  if (handle_ != nullptr) rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

absl::Status KafkaClient::Trouble(int error) {
  rd_kafka_poll(handle_, 0);
  std::string why = std::exchange(complaint_, "");
  // A positive code is a broker's answer, so any complaint is of an earlier connection.
  const bool is_login_refused = std::exchange(is_refused_, false) && error < 0;
  if (why.empty() || error > 0) {
    why = error == RD_KAFKA_RESP_ERR__TIMED_OUT || error == RD_KAFKA_RESP_ERR__TRANSPORT
              ? "no broker answers"
              : rd_kafka_err2str(static_cast<rd_kafka_resp_err_t>(error));
  }
  const bool is_refused = is_login_refused || error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
  return Error(is_refused ? absl::StatusCode::kPermissionDenied : absl::StatusCode::kUnavailable,
               "Kafka at %s: %s", brokers_, Printable(why));
}

absl::StatusOr<int> KafkaClient::CountPartitions(const std::string& topic) {
  const Topic handle(rd_kafka_topic_new(handle_, topic.c_str(), nullptr));
  if (!handle) return Invalid("spec.data.stream.kafka.topics: %s is too long", Quoted(topic));
  const rd_kafka_metadata_t* found = nullptr;
  if (const int error = rd_kafka_metadata(handle_, 0, handle.get(), &found, kTimeoutMillis))
    return Trouble(error);
  const std::unique_ptr<const rd_kafka_metadata_t, Destroy<rd_kafka_metadata_destroy>> owned(found);
  if (found->topic_cnt == 0 || found->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
    return Error(absl::StatusCode::kNotFound, "Kafka at %s has no topic %s", brokers_, topic);
  if (found->topics->err != 0) return Within("topic " + topic, Trouble(found->topics->err));
  return found->topics->partition_cnt;
}

std::string KafkaClient::ClusterId() {
  char* const id = rd_kafka_clusterid(handle_, kTimeoutMillis);
  std::string text = id == nullptr ? "" : Printable(id);
  rd_kafka_mem_free(handle_, id);
  return text;
}

absl::StatusOr<std::vector<int64_t>> KafkaClient::FindOffsets(
    std::span<const pb::OffsetRange> partitions, int64_t when) {
  std::vector<int64_t> offsets;
  if (partitions.empty()) return offsets;
  const PartitionList list = ListOf(partitions, [&](const pb::OffsetRange&) { return when; });
  if (const int error = rd_kafka_offsets_for_times(handle_, list.get(), kTimeoutMillis))
    return Trouble(error);
  for (const rd_kafka_topic_partition_t& one : std::span(list->elems, list->cnt)) {
    if (one.err != 0 || (when < 0 && one.offset < 0))
      return Trouble(one.err != 0 ? one.err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
    offsets.push_back(one.offset);
  }
  return offsets;
}

absl::Status KafkaClient::BeginCommit(std::span<const pb::OffsetRange> partitions) {
  const PartitionList list = ListOf(partitions, std::mem_fn(&pb::OffsetRange::begin));
  const int error = rd_kafka_commit_queue(handle_, list.get(), commit_answers_, nullptr, nullptr);
  return error == 0 ? absl::OkStatus() : Trouble(error);
}

std::optional<absl::Status> KafkaClient::AwaitCommit(absl::Duration patience) {
  const std::unique_ptr<rd_kafka_event_t, Destroy<rd_kafka_event_destroy>> answer(
      rd_kafka_queue_poll(commit_answers_, static_cast<int>(absl::ToInt64Milliseconds(patience))));
  if (!answer) return std::nullopt;
  const int error = rd_kafka_event_error(answer.get());
  return error == 0 ? absl::OkStatus() : Trouble(error);
}

// The ranges of one call of Fetch(), which are read side by side.
class KafkaClient::Fetching {
 public:
  Fetching(KafkaClient& client, std::span<const pb::OffsetRange> ranges)
      : client_(client), ranges_(ranges), topics_(ranges.size()), messages_(ranges.size()) {}
  Fetching(const Fetching&) = delete;
  Fetching& operator=(const Fetching&) = delete;
  ~Fetching() {
    while (!open_.empty()) Close(open_.begin()->second);
  }

  absl::StatusOr<std::vector<Messages>> Run(const std::function<bool()>& wanted) {
    for (size_t i = 0; i < ranges_.size(); ++i) {
      const pb::OffsetRange& range = ranges_[i];
      topics_[i].reset(rd_kafka_topic_new(client_.handle_, range.topic().c_str(), nullptr));
      if (rd_kafka_consume_start_queue(topics_[i].get(), range.partition(), range.begin(),
                                       queue_.get()) != 0)
        return client_.Trouble(rd_kafka_last_error());
      open_[{topics_[i].get(), range.partition()}] = i;
    }
    constexpr int kBetweenLooks = 1024;
    absl::Time heard_at = Now();
    for (int taken = 1; !open_.empty(); ++taken) {
      const std::unique_ptr<rd_kafka_message_t, Destroy<rd_kafka_message_destroy>> message(
          rd_kafka_consume_queue(queue_.get(), /*timeout_ms=*/50));
      if (message) SHOAL_RETURN_IF_ERROR(Take(*message));
      if (message && taken % kBetweenLooks != 0 && taken > 1) continue;
      if (!wanted()) return absl::CancelledError();
      if (std::exchange(has_heard_, false) || client_.has_received_.exchange(false))
        heard_at = Now();
      if (Now() > heard_at + 5 * absl::Milliseconds(kTimeoutMillis))
        return client_.Trouble(RD_KAFKA_RESP_ERR__TIMED_OUT);
    }
    for (Messages& messages : messages_) messages.bytes.append(sizeof(uint64_t), '\0');
    return std::move(messages_);
  }

 private:
  // Offsets have gaps, so a range may end without its last one.
  absl::Status Take(const rd_kafka_message_t& message) {
    const auto found = open_.find({message.rkt, message.partition});
    if (found == open_.end()) return absl::OkStatus();
    const size_t i = found->second;
    const pb::OffsetRange& range = ranges_[i];
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (message.offset >= range.end()) Close(i);
      return absl::OkStatus();
    }
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
      return client_.ExplainMissingOffset(range);
    if (message.err != 0) return Within(Describe(range), client_.Trouble(message.err));
    has_heard_ = true;
    Messages& kept = messages_[i];
    if (message.offset < range.end() && message.payload != nullptr) {
      kept.bytes.append(static_cast<const char*>(message.payload), message.len);
      kept.all.push_back({message.offset, kept.bytes.size()});
      if (const int64_t millis = rd_kafka_message_timestamp(&message, nullptr); millis > 0)
        kept.oldest = std::min(kept.oldest, absl::FromUnixMillis(millis));
    }
    // Each range has its own share, so where it is cut does not depend on which arrives first.
    const bool is_last = message.offset + 1 >= range.end();
    if (!is_last && kept.bytes.size() > kMostBytesInFetch / ranges_.size())
      kept.rest = message.offset + 1;
    if (is_last || kept.rest) Close(i);
    return absl::OkStatus();
  }

  void Close(size_t i) {
    rd_kafka_consume_stop(topics_[i].get(), ranges_[i].partition());
    open_.erase({topics_[i].get(), ranges_[i].partition()});
  }

  KafkaClient& client_;
  const std::span<const pb::OffsetRange> ranges_;
  std::vector<Topic> topics_;  // By range, as are the messages.
  std::vector<Messages> messages_;
  const Queue queue_{rd_kafka_queue_new(client_.handle_)};
  std::map<std::pair<const rd_kafka_topic_t*, int>, size_t> open_;
  bool has_heard_ = false;
};

absl::StatusOr<std::vector<Messages>> KafkaClient::Fetch(std::span<const pb::OffsetRange> ranges,
                                                         const std::function<bool()>& wanted) {
  rd_kafka_poll(handle_, 0);  // The library queues its complaints until they are taken.
  return Fetching(*this, ranges).Run(wanted);
}

absl::Status KafkaClient::ExplainMissingOffset(const pb::OffsetRange& range) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<int64_t> first, FindOffsets({&range, 1}, kFirst));
  if (first.front() <= range.begin())
    return Within(Describe(range), Trouble(RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE));
  pb::OffsetRange lost = range;
  lost.set_end(first.front());
  return RecordsLost("Kafka has deleted the records of " + Describe(lost) +
                     ", which the job had yet to read");
}

}  // namespace shoal
