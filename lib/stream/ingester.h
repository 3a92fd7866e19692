#pragma once

#include <functional>
#include <memory>

#include "lib/base/ids.h"
#include "lib/io/file_system.h"
#include "proto/control.pb.h"

namespace shoal {

class KafkaClient;
class SchemaRegistry;

// A worker's side of a stream's source. It decodes a portion's records into a file of the output,
// so that any replay reads the very same ones, whatever becomes of the source. For one thread.
class Ingester {
 public:
  // `files` must outlive it.
  Ingester(FileSystem& files, pb::JobSpec spec);
  ~Ingester();

  // Its files are named after `serial`. CANCELLED soon after `wanted` turns false.
  absl::StatusOr<pb::Ingested> Ingest(const pb::Assignment::Ingest& task, Serial serial,
                                      const std::function<bool()>& wanted);

 private:
  class Ingestion;

  absl::Status ReadRanges(const pb::PortionSource& source, Ingestion& ingestion,
                          const std::function<bool()>& wanted);

  FileSystem& files_;
  const pb::JobSpec spec_;
  std::unique_ptr<KafkaClient> kafka_;
  const std::unique_ptr<SchemaRegistry> registry_;
};

}  // namespace shoal
