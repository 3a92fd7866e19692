#include "lib/io/s3_writer.h"

#include <gtest/gtest.h>

namespace shoal {
namespace {

TEST(S3WriterTest, TheLargestObjectFitsTheMostPartsAndEachIsOfASizeThatS3Takes) {
  size_t total = 0;
  for (int part = 0; part < 10'000; ++part) {
    ASSERT_GE(SizeOfPart(part), size_t{5} << 20);
    ASSERT_LE(SizeOfPart(part), size_t{5} << 30);
    total += SizeOfPart(part);
  }
  EXPECT_GE(total, size_t{5} << 40);
}

}  // namespace
}  // namespace shoal
