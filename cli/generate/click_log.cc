#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "cli/generate/made_up_data.h"

namespace shoal::cli {
namespace {

constexpr int kCounts = 13;
constexpr int kTokens = 26;

class ClickLog final : public MadeUpData {
 public:
  using MadeUpData::MadeUpData;

  void AppendRow(std::string& text) override {
    const size_t label_at = text.size();
    text += '0';
    double log_odds = kBaseLogOdds;
    for (int column = 0; column < kCounts; ++column) log_odds += AppendCount(column, text);
    std::array<uint64_t, kTokens> tokens{};
    for (int column = 0; column < kTokens; ++column) {
      tokens[column] = AppendToken(column, text);
      log_odds += kTokenEffect * Trait(tokens[column], 0);
    }
    // Neighbouring columns interact, which a linear model cannot learn.
    for (int column = 0; column < kTokens / 2; column += 2) {
      log_odds += kPairEffect * Trait(tokens[column], 1) * Trait(tokens[column + 1], 1);
    }
    if (random().Uniform() * (1 + std::exp(-log_odds)) < 1) text[label_at] = '1';
    text += '\n';
  }

 private:
  static constexpr double kBaseLogOdds = -1.5;
  static constexpr double kCountEffect = 0.5;
  static constexpr double kTokenEffect = 0.45;
  static constexpr double kPairEffect = 0.9;

  bool IsMissing(int column) { return random().Uniform() < 0.1 * (column % 4); }

  double AppendCount(int column, std::string& text) {
    text += '\t';
    if (IsMissing(column)) return 0;
    const double size = random().Uniform();
    absl::StrAppend(&text, static_cast<int>(std::exp(size * (2 + column % 7))) - 1);
    return kCountEffect * Trait(column, 2) * (2 * size - 1);
  }

  // Column 0 has a handful of tokens and the last has millions, the common ones far more often.
  uint64_t AppendToken(int column, std::string& text) {
    text += '\t';
    if (column % 5 == 4 && IsMissing(column)) return SubSeed(column, 0);
    const double log_variety = 1.5 + 0.55 * column;
    const auto rank =
        static_cast<uint64_t>(std::exp(log_variety * std::pow(random().Uniform(), 1.6)));
    const uint64_t token = SubSeed(column, rank);
    absl::StrAppend(&text, absl::Hex(static_cast<uint32_t>(token), absl::kZeroPad8));
    return token;
  }
};

}  // namespace

std::unique_ptr<MadeUpData> NewClickLog(uint64_t seed, int64_t file) {
  return std::make_unique<ClickLog>(seed, file);
}

}  // namespace shoal::cli
