#pragma once

#include <cstdint>
#include <string_view>

namespace shoal {

// The CRC-32C of some bytes and then these, given that of the former.
uint32_t Crc32c(std::string_view bytes, uint32_t so_far = 0);

}  // namespace shoal
