#include "lib/net/access.h"

#include <gtest/gtest.h>

namespace shoal {
namespace {

int HttpStatusFor(Use use, const std::string& authorization, bool token_for_reading = false) {
  const Access access("secret", token_for_reading, Address());
  return access.Refusal({.authorization = authorization}, use).value_or(HttpResponse()).status;
}

TEST(AccessTest, AChangeNeedsTheWholeToken) {
  EXPECT_EQ(HttpStatusFor(Use::kChange, "Bearer secret"), 200);
  for (const char* wrong : {"", "secret", "Bearer ", "Bearer secre", "Bearer secreT",
                            "Bearer secret0", "Digest secret"})
    EXPECT_EQ(HttpStatusFor(Use::kChange, wrong), 401) << wrong;
}

TEST(AccessTest, ReadingNeedsTheTokenOnlyIfTheJobSaysSo) {
  EXPECT_EQ(HttpStatusFor(Use::kRead, ""), 200);
  EXPECT_EQ(HttpStatusFor(Use::kRead, "", /*token_for_reading=*/true), 401);
  EXPECT_EQ(HttpStatusFor(Use::kRead, "Bearer secret", /*token_for_reading=*/true), 200);
  EXPECT_EQ(HttpStatusFor(Use::kNone, "", /*token_for_reading=*/true), 200);
}

TEST(AccessTest, UnderTlsNoTokenIsTakenFromTheNetworkInTheClear) {
  const Access access("secret", /*token_for_reading=*/false, Address());
  const HttpRequest exposed{.authorization = "Bearer secret", .is_exposed = true};
  EXPECT_EQ(access.Refusal(exposed, Use::kChange).value_or(HttpResponse()).status, 426);
  EXPECT_FALSE(access.Refusal(exposed, Use::kRead).has_value());
}

}  // namespace
}  // namespace shoal
