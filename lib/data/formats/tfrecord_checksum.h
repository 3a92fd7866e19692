#pragma once

#include <cstdint>
#include <string_view>

namespace shoal {

// CRC-32C, masked as TensorFlow does.
uint32_t TfRecordChecksum(std::string_view bytes);

}  // namespace shoal
