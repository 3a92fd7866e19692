#include "tests/support/paths.h"

namespace shoal {

const char* const kShoalBinary = SHOAL_BINARY;
const char* const kFixturesFolder = SHOAL_FIXTURES;

}  // namespace shoal
