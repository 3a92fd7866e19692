#pragma once

#include <string>

namespace shoal {

// Appends a user's text as a cell that a reader gets back as it is, and no spreadsheet runs.
void AppendCsvText(std::string cell, std::string& csv);

}  // namespace shoal
