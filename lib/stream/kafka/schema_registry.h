#pragma once

#include <map>
#include <memory>

#include "absl/time/time.h"
#include "lib/data/formats/avro.h"
#include "lib/net/http.h"
#include "proto/spec.pb.h"

namespace shoal {

// The Avro schemas of a registry with Confluent's REST API. It remembers those that it has fetched.
class SchemaRegistry {
 public:
  explicit SchemaRegistry(pb::SchemaRegistrySpec spec) : spec_(std::move(spec)) {}

  // NOT_FOUND if no usable schema has the id, which is the message's fault.
  absl::StatusOr<const AvroSchema*> Find(uint32_t id);

 private:
  absl::StatusOr<AvroSchema> Fetch(uint32_t id);

  const pb::SchemaRegistrySpec spec_;
  std::unique_ptr<HttpClient> client_;
  std::map<uint32_t, AvroSchema> known_;
  // The last id that had no usable schema. A whole topic may name it, so it is not asked for again
  // at once.
  uint32_t unknown_id_ = 0;
  absl::Status why_unknown_;
  absl::Time unknown_until_ = absl::InfinitePast();
};

}  // namespace shoal
