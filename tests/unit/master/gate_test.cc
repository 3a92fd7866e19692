#include "master/workload/stream/gate.h"

#include <gmock/gmock.h>

#include <cmath>

#include "lib/base/random.h"
#include "master/workload/stream/score_window.h"

namespace shoal {
namespace {

using testing::HasSubstr;

// Records whose true log-odds lie evenly round `center`, and a model that knows them.
struct Traffic {
  double center = -1;
  double spread = 2;
  double model_offset = 0;
  double model_slope = 1;  // -1 is a model that has learnt the labels turned round.
  enum Labels { kTrue, kRandom, kTurnedRound, kAllZero } labels = kTrue;
};

class GateTest : public testing::Test {
 protected:
  // Returns whether the gate was shut at any time.
  bool Feed(int records, const Traffic& traffic = {}, int at_once = 500) {
    bool was_shut = false;
    for (; records > 0; records -= at_once) {
      std::vector<float> scores;
      std::vector<float> labels;
      const auto draw = [&] {
        return traffic.center + traffic.spread * (2 * random.Uniform() - 1);
      };
      for (int i = 0; i < at_once; ++i) {
        const double truth = draw();
        scores.push_back(static_cast<float>(traffic.model_slope * truth + traffic.model_offset));
        const double odds = traffic.labels == Traffic::kRandom ? draw() : truth;
        const bool label = random.Uniform() < 1 / (1 + std::exp(-odds));
        labels.push_back(traffic.labels != Traffic::kAllZero &&
                                 label != (traffic.labels == Traffic::kTurnedRound)
                             ? 1
                             : 0);
      }
      const std::vector<float> weights(at_once, 1);
      std::vector<double> more;
      running.Measure({.labels = labels, .weights = weights}, scores, more);
      std::ranges::transform(more, sums, sums.begin(), std::plus());
      gate.Observe(sums);
      was_shut = was_shut || !gate.Objection().empty();
    }
    return was_shut;
  }

  Random random{7};
  RunningScores running{Objective()};
  std::vector<double> sums = std::vector<double>(running.size());
  Gate gate{running, {}, {}};
};

TEST_F(GateTest, SteadyTrafficPassesHoweverRareItsPositivesAre) {
  for (const double center : {0.0, -3.0, -6.0}) {
    gate = Gate(running, {}, sums);
    EXPECT_FALSE(Feed(1'000'000, {.center = center})) << center << ": " << gate.Objection();
  }
}

TEST_F(GateTest, ASlowDriftPasses) {
  for (int step = 0; step < 40; ++step) ASSERT_FALSE(Feed(10'000, {.center = -1 - step / 20.0}));
}

TEST_F(GateTest, AFewHundredPositivesInARowPass) {
  Feed(50'000);
  EXPECT_FALSE(Feed(500, {.center = 9, .model_offset = -10}) || Feed(1000));
}

TEST_F(GateTest, RandomLabelsShutItUntilTheyAreRightAgain) {
  Feed(50'000);
  EXPECT_TRUE(Feed(10'000, {.labels = Traffic::kRandom}));
  EXPECT_THAT(gate.Objection(), HasSubstr("normalized entropy has risen"));
  // The model learns that nothing can be told, and is then well calibrated.
  Feed(200'000, {.model_offset = -0.8, .model_slope = 0, .labels = Traffic::kRandom});
  EXPECT_NE(gate.Objection(), "");
  Feed(10'000);
  EXPECT_NE(gate.Objection(), "");
  Feed(40'000);
  EXPECT_EQ(gate.Objection(), "");
}

// The sums are those of a young job, in whose last block three labels of four were random.
TEST_F(GateTest, ALossThatHasFallenSteadilyMayNotJumpBack) {
  const std::vector<std::vector<double>> blocks = {
      {2048, 2048, 1297, 918, 787, 304, 783, 783, 317, 936, 783, 783},
      {2048, 2048, 1207, 802, 783, 306, 769, 769, 332, 888, 769, 769},
      {2048, 2048, 1162, 761, 770, 301, 760, 760, 335, 859, 760, 760},
      {8960, 8960, 4793, 3055, 3389, 1392, 3379, 3379, 1597, 3575, 3379, 3379},
      {10496, 10496, 5256, 3367, 3956, 1723, 3957, 3957, 1992, 3930, 3957, 3957},
      {20992, 20992, 9740, 6580, 7911, 3774, 7879, 7879, 4283, 7225, 7879, 7879},
      {39008, 39008, 26656, 28182, 14577, 6956, 14640, 14640, 6070, 17077, 14640, 14640}};
  for (const std::vector<double>& block : blocks) {
    EXPECT_EQ(gate.Objection(), "");
    const std::span<double> own = std::span(sums).subspan(1);  // After the count of all records.
    std::ranges::transform(block, own, own.begin(), std::plus());
    gate.Observe(sums);
  }
  EXPECT_THAT(gate.Objection(), HasSubstr("normalized entropy has risen"));
}

TEST_F(GateTest, LabelsThatAreAllZeroKeepItShutThoughTheLossFalls) {
  Feed(50'000);
  Feed(200'000, {.model_offset = -15, .labels = Traffic::kAllZero});
  EXPECT_NE(gate.Objection(), "");
}

TEST_F(GateTest, AModelThatHasLearntTurnedRoundLabelsStaysHeldBackUntilTheyTurnAgain) {
  Feed(50'000, {.center = 0});
  EXPECT_TRUE(Feed(5'000, {.center = 0, .labels = Traffic::kTurnedRound}));
  Feed(200'000, {.center = 0, .model_slope = -1, .labels = Traffic::kTurnedRound});
  EXPECT_NE(gate.Objection(), "");
  Feed(5'000, {.center = 0, .model_slope = -1});
  Feed(50'000, {.center = 0});
  EXPECT_EQ(gate.Objection(), "");
}

TEST_F(GateTest, ABurstOfTurnedRoundLabelsThatIsNotLearntHoldsItBackOnlyForAWhile) {
  for (const double center : {0.0, -1.5}) {
    gate = Gate(running, {}, sums);
    Feed(200'000, {.center = center});
    EXPECT_TRUE(Feed(3'000, {.center = center, .labels = Traffic::kTurnedRound}));
    Feed(50'000, {.center = center});
    EXPECT_EQ(gate.Objection(), "");
  }
}

TEST_F(GateTest, AnExpectedShareGuardsTheVeryFirstRecords) {
  for (const auto labels : {Traffic::kTrue, Traffic::kTurnedRound, Traffic::kAllZero}) {
    gate = Gate(running, {}, sums);
    gate.Expect(0, 0.32);
    EXPECT_EQ(Feed(20'000, {.labels = labels}), labels != Traffic::kTrue);
  }
}

TEST(GateOfOtherTasksTest, ARegressionMaySwingOnlyWhileItIsWorseThanAConstant) {
  const RunningScores running(Objective{Objective::Task::kRegression, 1});
  Gate gate(running, {}, {});
  std::vector<double> sums(running.size());
  const auto is_shut_by = [&](float error, int batches) {
    bool was_shut = false;
    for (int batch = 0; batch < batches; ++batch) {
      std::vector<float> labels(600);
      std::vector<float> scores(labels.size());
      for (size_t i = 0; i < labels.size(); ++i) {
        labels[i] = static_cast<float>(i % 3);
        scores[i] = labels[i] + error;
      }
      const std::vector<float> weights(labels.size(), 1);
      std::vector<double> more;
      running.Measure({.labels = labels, .weights = weights}, scores, more);
      std::ranges::transform(more, sums, sums.begin(), std::plus());
      gate.Observe(sums);
      was_shut = was_shut || !gate.Objection().empty();
    }
    return was_shut;
  };
  for (const float error : {3.0F, 6.0F, 2.0F, 5.0F}) EXPECT_FALSE(is_shut_by(error, 4)) << error;
  EXPECT_FALSE(is_shut_by(0.3F, 300));
  EXPECT_TRUE(is_shut_by(0.6F, 20));
}

TEST(GateOfOtherTasksTest, LabelsThatBecomeAllAlikeKeepItShutThoughTheyAreLearnt) {
  for (const Objective& objective :
       {Objective{Objective::Task::kRegression, 1}, Objective{Objective::Task::kMulticlass, 3}}) {
    const RunningScores running(objective);
    Gate gate(running, {}, {});
    std::vector<double> sums(running.size());
    for (int batch = 0; batch < 200; ++batch) {
      std::vector<float> labels;
      std::vector<float> scores;
      for (int i = 0; i < 600; ++i) {
        labels.push_back(static_cast<float>(batch < 100 ? i % 3 : 1));
        for (size_t k = 0; k < objective.outputs; ++k) scores.push_back(k == 0 ? 1 : 1.01F);
        if (batch >= 100 && objective.outputs > 1) scores[scores.size() - 2] = 1.1F;
      }
      const std::vector<float> weights(labels.size(), 1);
      std::vector<double> more;
      running.Measure({.labels = labels, .weights = weights}, scores, more);
      std::ranges::transform(more, sums, sums.begin(), std::plus());
      gate.Observe(sums);
      ASSERT_TRUE(batch >= 100 || gate.Objection().empty());
    }
    EXPECT_NE(gate.Objection(), "");
  }
}

TEST_F(GateTest, AYoungModelMaySwingUntilItHasSettled) {
  for (const double offset : {-4, -8, -2, -7})
    EXPECT_FALSE(Feed(2000, {.model_offset = offset, .model_slope = -3})) << offset;
  EXPECT_FALSE(Feed(150'000));
  EXPECT_TRUE(Feed(10'000, {.model_offset = 1}));
}

TEST_F(GateTest, TheLabelsOfAModelThatSwingsAreStillJudged) {
  Feed(4000, {.model_offset = -4, .model_slope = -3});
  EXPECT_TRUE(Feed(2000, {.model_offset = -4, .model_slope = -3, .labels = Traffic::kAllZero}));
}

TEST_F(GateTest, AModelWhosePredictionsRunAwayIsHeldBack) {
  Feed(50'000, {.center = -5});
  EXPECT_TRUE(Feed(50'000, {.center = -5, .model_offset = 1}));
}

TEST_F(GateTest, ANewMasterGoesOnFromTheStoredStateAndPassesOverAReplay) {
  Feed(50'000);
  const std::vector<double> earlier = sums;
  Feed(10'000, {.labels = Traffic::kRandom});
  gate = Gate(running, gate.state(), earlier);
  const std::string before = gate.state().SerializeAsString();
  gate.Observe(earlier);
  EXPECT_EQ(gate.state().SerializeAsString(), before);
  EXPECT_NE(gate.Objection(), "");
}

TEST_F(GateTest, TheWindowForgetsOldRecords) {
  ScoreWindow window(20'000, {});
  for (int i = 0; i < 100; ++i) {
    Feed(1000, {.labels = i < 70 ? Traffic::kRandom : Traffic::kTrue});
    window.Observe(sums);
  }
  pb::StreamStatus status;
  running.Describe(window.Sums(), status);
  EXPECT_NEAR(status.window_records(), 21'000, 1000);
  EXPECT_NEAR(status.metrics().auc(), 0.77, 0.015);
}

}  // namespace
}  // namespace shoal
