#pragma once

namespace shoal {

// The files of web/, and Chart.js, as embed.cmake builds them in.
extern const char* const kPageMarkup;
extern const char* const kPageStyle;
extern const char* const kPageScript;
extern const char* const kChartLibrary;

}  // namespace shoal
