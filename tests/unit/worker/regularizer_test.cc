#include "worker/regularizer.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using testing::ElementsAre;

// Three records use the first of two rows twice. The dense weights are a number's and the bias.
std::vector<float> Regularized(std::vector<std::string> changes, float scale, Parameters gradient) {
  const pb::CommitRecord commit_record = IndexedCommitRecord(std::move(changes));
  const std::vector<uint32_t> rows = {0, 1, 0};
  const Parameters weights{{{1, 10}}, {100, 1000}, {rows}};
  RowUses uses(weights);
  Regularizer(commit_record.job().spec(), commit_record.blueprint().layout())
      .Apply(3, scale, weights, uses, gradient);
  gradient.tables[0].insert(gradient.tables[0].end(), gradient.dense.begin(), gradient.dense.end());
  return gradient.tables[0];
}

TEST(RegularizerTest, L2IsChargedForEachUseAndSparesTheBias) {
  const Parameters none{{{0, 0}}, {0, 0}};
  EXPECT_THAT(Regularized({"training.optimizer.l2=0.5"}, 1, none), ElementsAre(1, 5, 150, 0));
  EXPECT_THAT(Regularized({"training.optimizer.l2=0.5"}, 0.25, none),
              ElementsAre(0.25, 1.25, 37.5, 0));
  EXPECT_THAT(Regularized({"training.optimizer={l2: 0.5, overrides: {wide: {l2: 0}}}"}, 1, none),
              ElementsAre(0, 0, 0, 0));
}

TEST(RegularizerTest, AGradientIsClippedByValueOrAsAWhole) {
  const Parameters gradient{{{1, -1}}, {-3, 5}};
  EXPECT_THAT(Regularized({"training.clipValue=2"}, 1, gradient), ElementsAre(1, -1, -2, 2));
  EXPECT_THAT(Regularized({"training.clipNorm=3"}, 1, gradient), ElementsAre(0.5, -0.5, -1.5, 2.5));
  EXPECT_THAT(Regularized({"training.clipNorm=6"}, 1, gradient), ElementsAre(1, -1, -3, 5));
}

TEST(RegularizerTest, ABufferIsNeitherChargedNorClipped) {
  pb::CommitRecord commit_record =
      IndexedCommitRecord({"training={clipNorm: 5, optimizer: {l2: 1}}"});
  commit_record.mutable_blueprint()->mutable_layout()->mutable_dense(0)->set_part(
      pb::Variable::BUFFER);
  const std::vector<uint32_t> rows = {0};
  const Parameters weights{{{0}}, {7, 7}, {rows}};
  RowUses uses(weights);
  Parameters gradient{{{6}}, {100, 8}};
  Regularizer(commit_record.job().spec(), commit_record.blueprint().layout())
      .Apply(1, 1, weights, uses, gradient);
  EXPECT_THAT(gradient.tables[0], ElementsAre(3));
  EXPECT_THAT(gradient.dense, ElementsAre(100, 4));
}

}  // namespace
}  // namespace shoal
