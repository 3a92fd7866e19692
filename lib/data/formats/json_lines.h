#pragma once

#include <string_view>

#include "lib/data/formats/named_columns.h"

namespace shoal {

// Makes one JSON object the builder's record. Any other text spoils the record.
void ParseJsonRecord(std::string_view text, int64_t line, NamedColumns& columns,
                     BatchBuilder& builder);

}  // namespace shoal
