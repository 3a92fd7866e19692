#pragma once

#include <zstd.h>

#include <string>
#include <string_view>

namespace shoal {

// One frame, with a checksum.
inline std::string ToZstd(std::string_view bytes) {
  ZSTD_CCtx* const zstd = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(ZSTD_compress2(zstd, frame.data(), frame.size(), bytes.data(), bytes.size()));
  ZSTD_freeCCtx(zstd);
  return frame;
}

}  // namespace shoal
