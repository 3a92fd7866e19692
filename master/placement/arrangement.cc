#include "master/placement/arrangement.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "lib/spec/epoch_shape.h"

namespace shoal {
namespace {

constexpr int kNowhere = -1;

// How much two sites have in common that could fail.
int Nearness(const Site& a, const Site& b) {
  return a.zone != b.zone ? 0 : a.node != b.node ? 1 : 2;
}

// It knows sites by their positions.
class Arranger {
 public:
  Arranger(std::span<const std::vector<MemberId>> holders, std::span<const Site> sites)
      : sites_(sites),
        held_on_(holders.size()),
        owners_(holders.size(), kNowhere),
        seconds_(holders.size(), kNowhere),
        loads_(sites.size()),
        order_(holders.size()),
        larger_shares_(partitions() % count()) {
    std::map<MemberId, int> positions;
    for (int site = 0; site < count(); ++site) positions[sites[site].ps] = site;
    for (int id = 0; id < partitions(); ++id) {
      for (const MemberId ps : holders[id]) {
        if (positions.contains(ps)) held_on_[id].push_back(positions[ps]);
      }
    }
    Order();
  }

  void ChooseOwners() {
    for (const size_t choice : {0, 1, 2}) {
      for (const int id : order_) {
        if (choice < held_on_[id].size()) OfferOwnership(id, held_on_[id][choice]);
      }
    }
    for (const int id : order_)
      OfferOwnership(id, static_cast<int>(std::ranges::min_element(loads_) - loads_.begin()));
  }

  // The copies that exist have the first claim to their sites.
  void ChooseSeconds() {
    for (const bool may_copy : {false, true}) {
      for (const int id : order_) {
        const int site = seconds_[id] == kNowhere ? BestSecondFor(id) : kNowhere;
        if (site != kNowhere && (may_copy || IsHeldOn(id, site))) ++loads_[seconds_[id] = site];
      }
    }
  }

  std::vector<Home> Homes() const {
    std::vector<Home> homes(partitions());
    for (int id = 0; id < partitions(); ++id)
      homes[id] = {sites_[owners_[id]].ps, seconds_[id] == kNowhere ? 0 : sites_[seconds_[id]].ps};
    return homes;
  }

 private:
  int partitions() const { return static_cast<int>(held_on_.size()); }
  int count() const { return static_cast<int>(sites_.size()); }
  bool IsHeldOn(int id, int site) const { return std::ranges::count(held_on_[id], site) > 0; }

  // Those that choose last are the ones to move. They are those that have a copy on a site that
  // owns too few, and then those that lack a copy and so have to be copied anyway.
  void Order() {
    std::vector<int> owned(count());
    for (const std::vector<int>& sites : held_on_) {
      if (!sites.empty()) ++owned[sites[0]];
    }
    const auto owns_too_few = [&](int site) { return owned[site] < partitions() / count(); };
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](int id) {
      const std::vector<int>& sites = held_on_[id];
      return std::pair(
          sites.size() > 1 && std::any_of(sites.begin() + 1, sites.end(), owns_too_few),
          -std::ssize(sites));
    });
  }

  void OfferOwnership(int id, int site) {
    const int share = partitions() / count();
    if (owners_[id] != kNowhere || loads_[site] >= share + (larger_shares_ > 0 ? 1 : 0)) return;
    owners_[id] = site;
    if (++loads_[site] > share) --larger_shares_;
  }

  int BestSecondFor(int id) const {
    const auto share = static_cast<int>(DivideUp(int64_t{2} * partitions(), count()));
    const int owner = owners_[id];
    const auto cost = [&](int site) {
      const int excess = std::max(0, loads_[site] + 1 - share);
      return std::tuple(excess > DivideUp(share, 2), Nearness(sites_[owner], sites_[site]), excess,
                        !IsHeldOn(id, site));
    };
    int best = kNowhere;
    for (int step = 1; step < count(); ++step) {
      const int site = (owner + step) % count();
      if (loads_[site] < sites_[site].room && (best == kNowhere || cost(site) < cost(best)))
        best = site;
    }
    return best;
  }

  const std::span<const Site> sites_;
  // These three are by partition.
  std::vector<std::vector<int>> held_on_;
  std::vector<int> owners_;
  std::vector<int> seconds_;
  std::vector<int> loads_;  // By site: the copies that it has been given so far.
  std::vector<int> order_;  // In which the partitions choose.
  int larger_shares_;       // How many more sites may own one more than the rest.
};

}  // namespace

std::vector<Home> Arrange(std::span<const std::vector<MemberId>> holders,
                          std::span<const Site> sites, int copies) {
  Arranger arranger(holders, sites);
  arranger.ChooseOwners();
  if (copies > 1) arranger.ChooseSeconds();
  return arranger.Homes();
}

}  // namespace shoal
