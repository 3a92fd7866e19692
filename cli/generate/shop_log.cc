#include <array>
#include <cmath>

#include <algorithm>
#include "absl/strings/str_format.h"
#include "cli/generate/made_up_data.h"

namespace shoal::cli {
namespace {

// Each item belongs to a topic, which no column shows. A visit is about a few topics. Its history
// gives them away, and an item of one of them is far likelier to be clicked.
class ShopLog final : public MadeUpData {
 public:
  ShopLog(uint64_t seed, int64_t file, bool has_only_clicks)
      : MadeUpData(seed, file), has_only_clicks_(has_only_clicks) {}

  std::string Header() const override {
    return "day\tuser\tcountry\thistory\titem\tcategory\tprice\tclicked\tbought\tspend\n";
  }

  void AppendRow(std::string& text) override {
    const size_t begin = text.size();
    while (!AppendImpression(text) && has_only_clicks_) text.resize(begin);
  }

 private:
  static constexpr uint64_t kUsers = 5000;
  static constexpr uint64_t kTopics = 40;
  static constexpr uint64_t kItemsInTopic = 50;
  static constexpr uint64_t kTopicsInCategory = 5;
  static constexpr uint64_t kLongestHistory = 12;
  static constexpr std::array kCountries = {"US", "DE", "JP", "BR", "IN"};

  enum Which { kEagerness, kAppeal, kPrice, kWorth, kThrift };

  // The low numbers are the common ones.
  uint64_t Skewed(uint64_t count) {
    return static_cast<uint64_t>(static_cast<double>(count) * std::pow(random().Uniform(), 2));
  }
  uint64_t ItemOf(uint64_t topic) { return topic * kItemsInTopic + Skewed(kItemsInTopic); }
  bool Happens(double log_odds) { return random().Uniform() * (1 + std::exp(-log_odds)) < 1; }

  // Returns whether it was clicked. Only then is it known whether the item was bought.
  bool AppendImpression(std::string& text) {
    const uint64_t user = Skewed(kUsers);
    absl::StrAppendFormat(&text, "2024-03-%02d\tu%d\t%s\t", 1 + random().Below(28), user,
                          kCountries.at(user % 8 % kCountries.size()));
    const std::array topics = {random().Below(kTopics), random().Below(kTopics),
                               random().Below(kTopics)};
    const auto some_topic = [&] { return topics.at(random().Below(topics.size())); };
    for (uint64_t left = random().Below(kLongestHistory + 1); left > 0; --left)
      absl::StrAppendFormat(&text, "i%d%s", ItemOf(some_topic()), left > 1 ? "|" : "");

    const uint64_t topic = random().Below(3) == 0 ? some_topic() : random().Below(kTopics);
    const uint64_t item = ItemOf(topic);
    const double price = 20 * std::exp(1.5 * Trait(item, kPrice));
    const bool is_wanted = std::ranges::count(topics, topic) > 0;
    const bool clicked =
        Happens((is_wanted ? 0 : -2.5) + Trait(user, kEagerness) + 0.6 * Trait(item, kAppeal));
    absl::StrAppendFormat(&text, "\ti%d\tc%d\t%.2f\t%d\t", item, topic / kTopicsInCategory, price,
                          clicked);
    if (!clicked) {
      text += "\t\n";
    } else if (Happens(-1 - Trait(item, kPrice) + Trait(item, kWorth) - Trait(user, kThrift))) {
      absl::StrAppendFormat(&text, "1\t%.2f\n", price * static_cast<double>(1 + Skewed(3)));
    } else {
      text += "0\t\n";
    }
    return clicked;
  }

  const bool has_only_clicks_;
};

}  // namespace

std::unique_ptr<MadeUpData> NewShopLog(uint64_t seed, int64_t file, bool has_only_clicks) {
  return std::make_unique<ShopLog>(seed, file, has_only_clicks);
}

}  // namespace shoal::cli
