#include "master/placement/arrangement.h"

#include <map>
#include <set>

#include "lib/spec/epoch_shape.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Holders = std::vector<std::vector<MemberId>>;

// Each is a zone's letter and a node's digit. The ps count from 1.
std::vector<Site> SitesAt(const std::vector<std::string>& places) {
  std::vector<Site> sites;
  sites.reserve(places.size());
  for (const std::string& place : places)
    sites.push_back({sites.size() + 1, place, place.substr(0, 1)});
  return sites;
}

Holders HoldersIn(const std::vector<Home>& homes) {
  Holders holders;
  holders.reserve(homes.size());
  for (const Home& home : homes) holders.push_back({home.owner, home.second});
  return holders;
}

int MostCopiesOnAPs(const std::vector<Home>& homes) {
  std::map<MemberId, int> counts;
  int most = 0;
  for (const Home& home : homes)
    most = std::max({most, ++counts[home.owner], ++counts[home.second]});
  return most;
}

TEST(ArrangementTest, SecondCopiesAreInAnotherZoneOrElseOnAnotherNode) {
  for (const auto& [places, letters] :
       {std::pair<std::vector<std::string>, int>{{"a1", "a2", "b1", "b2"}, 1},
        {{"a1", "a2", "b1"}, 1},
        {{"a1", "a2", "a3", "b1", "b2"}, 1},
        {{"a1", "a1", "a2", "a2"}, 2}}) {
    for (const Home& home : Arrange(Holders(64), SitesAt(places), 2))
      EXPECT_NE(places[home.owner - 1].substr(0, letters),
                places[home.second - 1].substr(0, letters));
  }
}

TEST(ArrangementTest, ALonePsInAZoneIsNotGivenTheWholeModel) {
  const auto sites = SitesAt({"a1", "a2", "a3", "a4", "a5", "a6", "a7", "b1"});
  EXPECT_EQ(MostCopiesOnAPs(Arrange(Holders(64), sites, 2)), 24);
}

TEST(ArrangementTest, AnyCountIsLoadedEvenlyAndThenStaysAsItIs) {
  Holders holders(64);
  for (const int count : {2, 3, 4, 16, 5, 7, 33, 64, 6, 2}) {
    const auto sites = SitesAt(std::vector<std::string>(count));
    const std::vector<Home> homes = Arrange(holders, sites, 2);
    holders = HoldersIn(homes);
    for (const Site& site : sites) {
      EXPECT_THAT(std::ranges::count(homes, site.ps, &Home::owner),
                  testing::AnyOf(64 / count, DivideUp(64, count)));
    }
    EXPECT_LE(MostCopiesOnAPs(homes), DivideUp(128, count) * 5 / 4 + 1) << count;
    EXPECT_EQ(HoldersIn(Arrange(holders, sites, 2)), holders) << count;
  }
}

TEST(ArrangementTest, EachPsFeedsOneOther) {
  std::set<std::pair<MemberId, MemberId>> pairs;
  for (const Home& home : Arrange(Holders(64), SitesAt(std::vector<std::string>(16)), 2))
    pairs.emplace(home.owner, home.second);
  EXPECT_EQ(pairs.size(), 16);
}

TEST(ArrangementTest, WithoutAnotherPsOrRoomOnItThereIsOneCopy) {
  EXPECT_EQ(Arrange(Holders(4), SitesAt({"a1"}), 2)[0].second, 0);
  std::vector<Site> sites = SitesAt({"a1", "a2"});
  sites[0].room = 3;
  EXPECT_EQ(std::ranges::count(Arrange(Holders(4), sites, 2), 0, &Home::second), 1);
}

}  // namespace
}  // namespace shoal
