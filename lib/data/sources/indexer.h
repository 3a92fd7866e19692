#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "lib/base/ids.h"
#include "lib/data/sources/file_summary.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// The distance between the records whose positions an index keeps.
inline constexpr int64_t kRecordsPerMark = 256;

inline constexpr int64_t kMostFlawsLogged = 20;  // Of each file.

// Reads a file or a part once: checks every record, counts them, marks where to enter the file, and
// gathers statistics. If it needs a copy, that is named after `serial`. CANCELLED soon after
// `wanted` turns false. `keep` is told of the ids of the features with keepIds.
absl::StatusOr<pb::FileIndex> IndexFile(FileSystem& files, const pb::DataFile& file,
                                        const pb::JobSpec& spec, Serial serial,
                                        const std::function<bool()>& wanted,
                                        const IdObserver& keep = nullptr);

// The steps of that which a stream shares.

// Has `rows` keep to the part that the index names, if it names one. False if the part has no
// records, because the first part has to read all of the file.
absl::StatusOr<bool> EnterPart(FileReader& file, ColumnReader& rows, pb::FileIndex& index);
// Counts the records of the stream's batch, and adds the good ones to any summary. Those before
// `from_record` are only counted.
absl::Status NoteBatch(BatchStream& stream, const Features& features, FileSummary* summary,
                       pb::FileIndex& index, int64_t from_record = 0);
void NoteEnd(ColumnReader& rows, pb::FileIndex& index);

}  // namespace shoal
