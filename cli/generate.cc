// `shoal generate`: a click log in the shape of Criteo's, with labels from a hidden model.
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/file_system.h"

namespace shoal::cli {
namespace {

constexpr int kCounts = 13;
constexpr int kTokens = 26;
constexpr int64_t kTrainFiles = 8;

class ClickLog {
 public:
  // Every file has its own rows, from the one hidden model that `seed` picks.
  ClickLog(uint64_t seed, int64_t file) : seed_(seed), random_(SubSeed(seed, file)) {}

  void AppendRow(std::string& text) {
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
    if (random_.Uniform() * (1 + std::exp(-log_odds)) < 1) text[label_at] = '1';
    text += '\n';
  }

 private:
  static constexpr double kBaseLogOdds = -1.5;
  static constexpr double kCountEffect = 0.5;
  static constexpr double kTokenEffect = 0.45;
  static constexpr double kPairEffect = 0.9;

  // A fixed number in [-1, 1) for each thing.
  double Trait(uint64_t thing, int which) const {
    return 2 * Random(SubSeed(seed_, thing, which)).Uniform() - 1;
  }

  bool IsMissing(int column) { return random_.Uniform() < 0.1 * (column % 4); }

  double AppendCount(int column, std::string& text) {
    text += '\t';
    if (IsMissing(column)) return 0;
    const double size = random_.Uniform();
    absl::StrAppend(&text, static_cast<int>(std::exp(size * (2 + column % 7))) - 1);
    return kCountEffect * Trait(column, 2) * (2 * size - 1);
  }

  // Column 0 has a handful of tokens and the last has millions, the common ones far more often.
  uint64_t AppendToken(int column, std::string& text) {
    text += '\t';
    if (column % 5 == 4 && IsMissing(column)) return SubSeed(column, 0);
    const double log_variety = 1.5 + 0.55 * column;
    const auto rank =
        static_cast<uint64_t>(std::exp(log_variety * std::pow(random_.Uniform(), 1.6)));
    const uint64_t token = SubSeed(column, rank);
    absl::StrAppend(&text, absl::Hex(static_cast<uint32_t>(token), absl::kZeroPad8));
    return token;
  }

  const uint64_t seed_;
  Random random_;
};

// A file that is already there is compared, and never overwritten.
absl::Status WriteLog(const std::string& path, ClickLog log, int64_t rows) {
  constexpr size_t kChunk = 1 << 20;
  std::unique_ptr<FileReader> existing;
  std::unique_ptr<FileWriter> writer;
  if (AnyFileSystem().Stat(path).ok()) {
    SHOAL_ASSIGN_OR_RETURN(existing, AnyFileSystem().Open(path));
  } else {
    SHOAL_ASSIGN_OR_RETURN(writer, AnyFileSystem().Create(path));
  }
  bool same = true;
  int64_t size = 0;
  for (std::string text; rows > 0 && same; size += std::ssize(text)) {
    for (text.clear(); rows > 0 && text.size() < kChunk; --rows) log.AppendRow(text);
    if (writer) {
      SHOAL_RETURN_IF_ERROR(writer->Append(text));
      continue;
    }
    std::string found(text.size(), '\0');
    SHOAL_RETURN_IF_ERROR(existing->ReadAt(size, found).status());
    same = found == text;
  }
  if (writer) return writer->Publish(IfExists::kFail);
  if (same && size == existing->info().size) return absl::OkStatus();
  return Error(absl::StatusCode::kAlreadyExists,
               "%s holds other data; remove it, or choose another folder", path);
}

absl::Status WriteAll(const Generate& command) {
  const int64_t files = std::min(kTrainFiles, command.rows);
  const int64_t eval_rows = std::max<int64_t>(1, command.rows / 10);
  for (int64_t file = 0; file < files; ++file) {
    SHOAL_RETURN_IF_ERROR(
        WriteLog(JoinPath(command.folder, absl::StrFormat("train-%02d.tsv", file)),
                 ClickLog(command.seed, file), (command.rows + file) / files));
  }
  SHOAL_RETURN_IF_ERROR(WriteLog(JoinPath(command.folder, "eval.tsv"),
                                 ClickLog(command.seed, kTrainFiles), eval_rows));
  return Print(absl::StrFormat("%s has %s in train-*.tsv and %s in eval.tsv\n",
                               Printable(command.folder), Counted(command.rows, "row"),
                               WithCommas(eval_rows)));
}

}  // namespace

Exit Generate::Execute() const { return Finish(WriteAll(*this)); }

}  // namespace shoal::cli
