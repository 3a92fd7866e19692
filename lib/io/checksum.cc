#include "lib/io/checksum.h"

#include <isa-l/crc.h>

namespace shoal {

uint32_t Crc32c(std::string_view bytes, uint32_t so_far) {
  // The library only reads them.
  auto* const data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~so_far);
}

}  // namespace shoal
