#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lib/base/random.h"

// Seeded data with labels from a hidden model. Every file has its own rows, from the one model that
// the seed picks.
namespace shoal::cli {

class MadeUpData {
 public:
  MadeUpData(uint64_t seed, int64_t file) : seed_(seed), random_(SubSeed(seed, file)) {}
  virtual ~MadeUpData() = default;

  virtual std::string Header() const { return ""; }
  virtual void AppendRow(std::string& text) = 0;

 protected:
  // A fixed number in [-1, 1) for each thing.
  double Trait(uint64_t thing, int which) const {
    return 2 * Random(SubSeed(seed_, thing, which)).Uniform() - 1;
  }
  Random& random() { return random_; }

 private:
  const uint64_t seed_;
  Random random_;
};

// A click log in the shape of Criteo's.
std::unique_ptr<MadeUpData> NewClickLog(uint64_t seed, int64_t file);

// What a shop has shown its users, with their histories, clicks and purchases.
std::unique_ptr<MadeUpData> NewShopLog(uint64_t seed, int64_t file, bool has_only_clicks);

}  // namespace shoal::cli
