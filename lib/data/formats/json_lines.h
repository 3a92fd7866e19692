#pragma once

#include <string_view>

#include "lib/data/formats/row_builder.h"

namespace shoal {

// Begins the builder's row afresh with one JSON object. Any other text spoils the row.
void ParseJsonRecord(std::string_view text, NamedColumns& columns, RowBuilder& builder);

}  // namespace shoal
