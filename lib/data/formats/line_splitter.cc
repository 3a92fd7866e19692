#include "lib/data/formats/line_splitter.h"

#include <bit>
#include <cstdint>

#include "lib/data/formats/rows.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace shoal {
namespace {

constexpr size_t kBlock = ReadBuffer::kPadding;

// One bit for each byte of a block.
struct Marks {
  uint64_t separators = 0;
  uint64_t stops = 0;  // Line breaks and quotes.
  uint64_t odd = 0;    // What keeps a row from being plain, and more. Separators may be among them.
};

Marks FindMarks(const char* block, char separator) {
  Marks marks;
  for (size_t i = 0; i < kBlock; ++i) {
    marks.separators |= uint64_t{block[i] == separator} << i;
    marks.stops |= uint64_t{block[i] == '\n' || block[i] == '\r' || block[i] == '"'} << i;
    marks.odd |= uint64_t{static_cast<signed char>(block[i]) < '-' || block[i] == '.'} << i;
  }
  return marks;
}

template <Marks (*kFindMarks)(const char*, char)>
SplitLine SplitWith(const char* text, char separator, std::vector<std::string_view>& fields) {
  // How many separators a block has is more than the branch predictor can guess, so they are taken
  // so many at a time, and the rubbish after the last is overwritten.
  constexpr size_t kAtOnce = 8;
  size_t count = 0;
  uint64_t odd = 0;
  const char* field = text;
  for (const char* block = text; count < kMostColumns; block += kBlock) {
    if (fields.size() <= count + kBlock) fields.resize(2 * (count + kBlock));
    const Marks marks = kFindMarks(block, separator);
    const uint64_t before_stop = (marks.stops - 1) & ~marks.stops;
    odd |= marks.odd & ~marks.separators & before_stop;
    const uint64_t separators = marks.separators & before_stop;
    std::string_view* out = &fields[count];
    const char* begin = field;
    for (uint64_t bits = separators; bits != 0; out += kAtOnce) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kAtOnce; ++i, bits &= bits - 1) {
        const char* end = block + std::countr_zero(bits);
        out[i] = {begin, static_cast<size_t>(end - begin)};
        begin = end + 1;
      }
    }
    count += std::popcount(separators);
    if (separators != 0) field = block + std::bit_width(separators);
    if (marks.stops == 0) continue;
    const char* stop = block + std::countr_zero(marks.stops);
    fields[count] = {field, stop};
    return {.fields = count + 1, .stop = stop, .plain = odd == 0};
  }
  return {};
}

#ifdef __x86_64__
[[gnu::target("avx2")]] Marks FindMarksWithAvx2(const char* block, char separator) {
  // Signed, so that the bytes outside ASCII are low ones.
  using Bytes = signed char __attribute__((vector_size(sizeof(__m256i))));
  const auto mark = static_cast<signed char>(separator);
  Marks marks;
#pragma GCC unroll 2
  for (size_t i = 0; i < kBlock; i += sizeof(Bytes)) {
    const auto c =
        reinterpret_cast<Bytes>(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(block + i)));
    const uint32_t separators = _mm256_movemask_epi8(reinterpret_cast<__m256i>(c == mark));
    const uint32_t stops =
        _mm256_movemask_epi8(reinterpret_cast<__m256i>((c == '\n') | (c == '\r') | (c == '"')));
    const uint32_t odd = _mm256_movemask_epi8(reinterpret_cast<__m256i>((c < '-') | (c == '.')));
    marks.separators |= uint64_t{separators} << i;
    marks.stops |= uint64_t{stops} << i;
    marks.odd |= uint64_t{odd} << i;
  }
  return marks;
}

[[gnu::target("avx2,bmi,lzcnt,popcnt"), gnu::flatten]] SplitLine SplitWithAvx2(
    const char* text, char separator, std::vector<std::string_view>& fields) {
  return SplitWith<FindMarksWithAvx2>(text, separator, fields);
}
#endif

}  // namespace

SplitLine SplitOnAnyCpu(const char* text, char separator, std::vector<std::string_view>& fields) {
  return SplitWith<FindMarks>(text, separator, fields);
}

SplitLine Split(const char* text, char separator, std::vector<std::string_view>& fields) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
    return SplitWithAvx2(text, separator, fields);
#endif
  return SplitOnAnyCpu(text, separator, fields);
}

}  // namespace shoal
