#pragma once

namespace shoal {

extern const char* const kShoalBinary;
extern const char* const kFixturesFolder;

}  // namespace shoal
