#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/spec/spec.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

absl::StatusOr<pb::Job> StreamWith(std::vector<std::string> changes) {
  changes.insert(changes.begin(),
                 {"data.train=null", "data.stream.kafka={brokers: ['a:1'], topics: [t]}"});
  for (std::string& change : changes) change.insert(0, "spec.");
  return ParseJob(TestManifest(), changes);
}

TEST(StreamRulesTest, WhatCannotGoWithAStreamIsRefusedByItsPath) {
  ASSERT_THAT(StreamWith({}), IsOk());
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"data.train=[a]"}, "spec.data.train: it cannot go with"},
      {{"data.stream=null"}, "spec.data.train: is required"},
      {{"data.stream=null", "data.train=[a]", "publish.gate=false"}, "spec.publish: only"},
      {{"data.stream.folder=in"}, "spec.data.stream: needs either"},
      {{"data.stream={}"}, "spec.data.stream: needs either"},
      {{"data.evalFraction=0.1"}, "spec.data.evalFraction: a stream scores"},
      {{"training.epochs=2"}, "spec.training.epochs: a stream trains"},
      {{"data.format=parquet"}, "spec.data.format: Kafka's"},
      {{"data.format=csv"}, "spec.data.columns: is required"},
      {{"data.format=avro"}, "kafka.schemaRegistry: is required"},
      {{"data.format=avro", "data.stream={folder: in}"}, "avro is only for Kafka"},
      {{"data.stream.kafka.start=yesterday"}, "kafka.start: must be"},
      {{"data.stream.kafka.topics=[t, t]"}, "kafka.topics"},
      {{"data.stream.kafka.brokers=['a:1,b:2']"}, "kafka.brokers"},
      {{"data.stream.kafka.tls={keyFile: k}"}, "kafka.tls: needs both"}};
  for (const auto& [changes, message] : cases)
    EXPECT_THAT(StreamWith(changes), FailsWith(message)) << absl::StrJoin(changes, " ");
}

TEST(StreamRulesTest, APasswordInAManifestIsRefusedWithoutBeingShown) {
  for (const char* login :
       {"sasl={username: a, passwordEnv: 'hunter2!'}", "sasl={username: a, password: hunter2}",
        "schemaRegistry={url: 'https://a:hunter2@registry'}", "brokers=['a:hunter2@b:1']"}) {
    const absl::Status status = StreamWith({absl::StrCat("data.stream.kafka.", login)}).status();
    EXPECT_THAT(status, FailsWith("spec.data.stream.kafka."));
    EXPECT_THAT(status, testing::Not(FailsWith("hunter2")));
  }
}

}  // namespace
}  // namespace shoal
