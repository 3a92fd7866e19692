#pragma once

#include <map>
#include <string>

#include "lib/data/formats/column_reader.h"

namespace shoal {

// Spark and Hive keep columns in the names of folders, as in day=2026-12-25/part-0.csv. A file's
// own column of that name comes first.
using Partitions = std::map<std::string, std::string>;

Partitions PartitionsIn(const std::string& path);

// Those that the request wants, by its own names for them, for a file that is not Parquet. The
// first rules for values gave such a file none.
Partitions WantedPartitions(const ReadRequest& request);

}  // namespace shoal
