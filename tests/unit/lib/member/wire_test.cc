#include "lib/member/wire.h"

#include "tests/support/matchers.h"

namespace shoal {
namespace {

TEST(WireTest, APackedRequestReadsAsTheRequestAndItsLargeArraysAreNotCopied) {
  pb::PsRequest request;
  request.set_job_id(7);
  request.add_pulls()->set_version(3);
  for (const int size : {ZeroCopyMessage::kFewestFloats, 0, 5, 100'000}) {
    pb::Push& push = *request.add_pushes();
    push.set_trained(size);
    push.mutable_dense()->Resize(size, 1);
    push.add_tables()->add_uses(2);
    push.add_tables()->mutable_values()->Resize(size, 3);
    push.mutable_tables(1)->add_uses(4);
  }
  const std::string expected = request.SerializeAsString();
  const float* last = request.pushes(3).dense().data();

  ZeroCopyMessage packed = Pack(request);
  std::string bytes;
  std::vector<const float*> taken;
  for (const ZeroCopyMessage::Piece& piece : packed.pieces()) {
    bytes += piece.head;
    if (!piece.floats) continue;
    bytes.append(reinterpret_cast<const char*>(taken.emplace_back(piece.floats->data())),
                 piece.floats->size() * sizeof(float));
  }
  EXPECT_EQ(packed.size(), bytes.size());
  ASSERT_TRUE(request.ParseFromString(bytes));
  EXPECT_EQ(request.SerializeAsString(), expected);
  EXPECT_THAT(taken, testing::ElementsAre(testing::_, testing::_, testing::_, last));
}

}  // namespace
}  // namespace shoal
