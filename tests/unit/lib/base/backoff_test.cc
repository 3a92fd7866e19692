#include "lib/base/backoff.h"

#include <gtest/gtest.h>

namespace shoal {
namespace {

TEST(BackoffTest, TheDelayDoublesUpToItsLimit) {
  const Backoff backoff = {.first = absl::Milliseconds(10), .longest = absl::Milliseconds(50)};
  EXPECT_EQ(backoff.DelayAfter(1), absl::Milliseconds(10));
  EXPECT_EQ(backoff.DelayAfter(3), absl::Milliseconds(40));
  for (const int failures : {4, 100, 1'000'000})
    EXPECT_EQ(backoff.DelayAfter(failures), absl::Milliseconds(50));
}

TEST(BackoffTest, RetryingEndsAtAnotherStatusOrAtALimit) {
  // The third try is the first that is not UNAVAILABLE.
  const auto retry = [](const RetryLimits& limits) {
    int tries = 0;
    return RetryWhileUnavailable(Backoff::Constant(absl::Milliseconds(1)), limits, [&] {
      return ++tries < 3 ? absl::UnavailableError(std::to_string(tries))
                         : absl::NotFoundError(std::to_string(tries));
    });
  };
  EXPECT_EQ(retry({.tries = 5}), absl::NotFoundError("3"));
  EXPECT_EQ(retry({.tries = 2}), absl::UnavailableError("2"));
  EXPECT_EQ(retry({.deadline = absl::InfinitePast()}), absl::UnavailableError("1"));
}

}  // namespace
}  // namespace shoal
