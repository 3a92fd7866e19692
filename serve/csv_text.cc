#include "serve/csv_text.h"

#include "absl/strings/str_replace.h"

namespace shoal {
namespace {

// A spreadsheet takes = for a formula. The other signs begin ordinary ids too, such as -7 and @ann,
// and can run something only with a call or a link after them.
bool RunsInSpreadsheet(std::string_view cell) {
  cell.remove_prefix(std::min(cell.size(), cell.find_first_not_of(" \t\r\n")));
  return cell.starts_with('=') ||
         (cell.find_first_of("+-@") == 0 && cell.find_first_of("(|!") != std::string_view::npos);
}

}  // namespace

void AppendCsvText(std::string cell, std::string& csv) {
  if (RunsInSpreadsheet(cell)) cell.insert(0, "'");
  const bool plain = cell.find_first_of(",;\"\r\n\t") == std::string::npos &&
                     !cell.starts_with(' ') && !cell.ends_with(' ');
  csv += plain ? cell : '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

}  // namespace shoal
