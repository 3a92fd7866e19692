#include "lib/spec/stream_rules.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/misplaced.h"
#include "lib/spec/spec_rules.h"

namespace shoal {
namespace {

constexpr const char* kKafkaField = "spec.data.stream.kafka";

// The message does not show the value, which may be the password itself.
absl::Status CheckVariableName(const char* field, bool is_set, const std::string& name) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!is_set || (!name.empty() && std::ranges::all_of(name, fits))) return absl::OkStatus();
  return Invalid("%s.%s: must be the name of an environment variable, such as KAFKA_PASSWORD",
                 kKafkaField, field);
}

absl::Status CheckLogins(const pb::KafkaSpec& kafka) {
  const pb::KafkaTlsSpec& tls = kafka.tls();
  if (tls.has_certificate_file() != tls.has_key_file())
    return Invalid("%s.tls: needs both certificateFile and keyFile, or neither", kKafkaField);
  const std::vector<std::string> mechanisms = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"};
  if (const std::string& mechanism = kafka.sasl().mechanism();
      kafka.sasl().has_mechanism() && std::ranges::count(mechanisms, mechanism) == 0) {
    return Invalid("%s.sasl.mechanism: there is no %s; %s", kKafkaField, Quoted(mechanism),
                   Suggestion(mechanism, mechanisms));
  }
  const pb::SchemaRegistrySpec& registry = kafka.schema_registry();
  if (absl::StrContains(registry.url(), '@')) {
    return Invalid(
        "%s.schemaRegistry.url: may not hold a login, since it is stored with the model; use "
        "username and passwordEnv",
        kKafkaField);
  }
  if (registry.has_url() && !registry.url().starts_with("http://") &&
      !registry.url().starts_with("https://"))
    return Invalid("%s.schemaRegistry.url: must begin with http:// or https://", kKafkaField);
  if (registry.has_username() != registry.has_password_env())
    return Invalid("%s.schemaRegistry: needs both username and passwordEnv, or neither",
                   kKafkaField);
  SHOAL_RETURN_IF_ERROR(
      CheckVariableName("tls.keyPasswordEnv", tls.has_key_password_env(), tls.key_password_env()));
  SHOAL_RETURN_IF_ERROR(
      CheckVariableName("sasl.passwordEnv", kafka.has_sasl(), kafka.sasl().password_env()));
  return CheckVariableName("schemaRegistry.passwordEnv", registry.has_password_env(),
                           registry.password_env());
}

absl::Status CheckMessages(const pb::DataSpec& data) {
  const pb::DataSpec::Format format = MessageFormatOf(data);
  const auto is = [&](auto... formats) { return ((format == formats) || ...); };
  const bool is_delimited = is(pb::DataSpec::csv, pb::DataSpec::tsv);
  if (!is_delimited && !is(pb::DataSpec::jsonl, pb::DataSpec::tfrecord, pb::DataSpec::avro))
    return Invalid("spec.data.format: Kafka's messages must be jsonl, csv, tsv, tfrecord or avro");
  if (data.features().empty()) return Invalid("spec.data.features: is required for Kafka");
  if (is_delimited && data.columns().empty())
    return Invalid("spec.data.columns: is required, since a message has no header");
  if (is(pb::DataSpec::avro) && !data.stream().kafka().has_schema_registry())
    return Invalid("%s.schemaRegistry: is required for avro", kKafkaField);
  return Refuse({{data.has_encoding(), "data.encoding", "Kafka's messages must be UTF-8"},
                 {!is(pb::DataSpec::avro) && data.stream().kafka().has_schema_registry(),
                  "data.stream.kafka.schemaRegistry", "only the format avro has schemas"},
                 {data.stream().has_settle_seconds(), "data.stream.settleSeconds",
                  "only a folder's files need to settle"}});
}

absl::Status CheckKafka(const pb::KafkaSpec& kafka) {
  for (const std::string& broker : kafka.brokers()) {
    if (broker.empty() || broker.find_first_of("@/, ") != std::string::npos)
      return Invalid("%s.brokers: each must be one HOST:PORT, such as kafka:9092", kKafkaField);
  }
  std::set<std::string> seen;
  for (const std::string& topic : kafka.topics()) {
    const auto fits = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("._-", c); };
    if (topic.empty() || !std::ranges::all_of(topic, fits) || !seen.insert(topic).second) {
      return Invalid("%s.topics: %s is listed twice, or has more than letters, digits and . _ -",
                     kKafkaField, Quoted(topic));
    }
  }
  if (const std::string& start = kafka.start();
      kafka.has_start() && start != "earliest" && start != "latest" && !ParseTimeOrDate(start)) {
    return Invalid(
        "%s.start: must be earliest, latest or a time such as 2024-03-01T12:00:00Z, but is %s",
        kKafkaField, Quoted(start));
  }
  if (kafka.has_group() && kafka.group().empty())
    return Invalid("%s.group: may not be empty", kKafkaField);
  return CheckLogins(kafka);
}

}  // namespace

absl::Status CheckStream(const pb::JobSpec& spec) {
  const pb::DataSpec& data = spec.data();
  const pb::TrainingSpec& training = spec.training();
  if (data.format() == pb::DataSpec::avro && !data.stream().has_kafka())
    return Invalid("spec.data.format: avro is only for Kafka's messages");
  if (!data.has_stream()) {
    if (spec.has_data() && data.train().empty())
      return Invalid("spec.data.train: is required, and may not be empty");
    return Refuse({{spec.has_publish(), "publish", "only a job with spec.data.stream publishes"}});
  }
  constexpr const char* kScored = "a stream scores each record before it learns from it";
  constexpr const char* kEndless = "a stream trains on each record once, for as long as they come";
  SHOAL_RETURN_IF_ERROR(
      Refuse({{!data.train().empty(), "data.train", "it cannot go with spec.data.stream"},
              {!data.eval().empty(), "data.eval", kScored},
              {data.has_eval_fraction(), "data.evalFraction", kScored},
              {data.has_holdout(), "data.holdout", kScored},
              {spec.has_evaluation(), "evaluation", kScored},
              {training.has_eval_every_steps(), "training.evalEverySteps", kScored},
              {training.epochs() > 1, "training.epochs", kEndless},
              {training.has_max_steps(), "training.maxSteps", kEndless},
              {training.has_early_stopping(), "training.earlyStopping", kEndless},
              {training.has_reduce_on_plateau(), "training.reduceOnPlateau", kEndless}}));
  if (data.stream().has_folder() == data.stream().has_kafka())
    return Invalid("spec.data.stream: needs either folder or kafka");
  if (data.stream().has_folder())
    return CheckLocation("spec.data.stream.folder", data.stream().folder());
  SHOAL_RETURN_IF_ERROR(CheckMessages(data));
  return CheckKafka(data.stream().kafka());
}

std::optional<absl::Time> ParseTimeOrDate(const std::string& text) {
  const std::optional<absl::Time> time = ParseTimestamp(text);
  return time ? time : ParseTimestamp(text + "T00:00:00Z");
}

pb::DataSpec::Format MessageFormatOf(const pb::DataSpec& data) {
  if (data.has_format()) return data.format();
  if (data.stream().kafka().has_schema_registry()) return pb::DataSpec::avro;
  return data.columns().empty() ? pb::DataSpec::jsonl : pb::DataSpec::csv;
}

}  // namespace shoal
