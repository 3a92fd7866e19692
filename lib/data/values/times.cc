// Not with absl::ParseTime and FormatTime, which would cost as much as the rest of a record.
#include "lib/data/values/times.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/time/civil_time.h"

namespace shoal {
namespace {

constexpr absl::CivilSecond kUnixEpoch(1970);

// Takes the parts of a time off the front of some text. After any that is not there, it has failed.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  bool is_at_end() const { return rest_.empty(); }
  bool has_read_all() const { return !failed_ && rest_.empty(); }

  bool Skip(std::string_view sign) {
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  int Number(std::string_view after, int digits, int highest) {
    failed_ = failed_ || !Skip(after);
    int number = 0;
    for (; digits > 0 && HasDigit(); --digits) number = 10 * number + TakeDigit();
    failed_ = failed_ || digits > 0 || number > highest;
    return number;
  }

  int64_t TimeOfDay() {
    const int64_t hour = Number("", 2, 23);
    const int64_t minute = Number(":", 2, 59);
    int64_t micros = 60 * (60 * hour + minute) * kMicrosPerSecond;
    if (!Skip(":")) return micros;
    micros += Number("", 2, 59) * kMicrosPerSecond;
    if (!Skip(".")) return micros;
    for (int64_t unit = kMicrosPerSecond / 10; HasDigit(); unit /= 10) micros += unit * TakeDigit();
    return micros;
  }

  // How far it is ahead of UTC.
  int64_t Zone() {
    Skip(" ");
    if (is_at_end() || Skip("Z") || Skip("UTC")) return 0;
    const bool is_behind = Skip("-");
    const int64_t hours = Number(is_behind ? "" : "+", 2, 23);
    const int64_t minutes = Skip(":") || HasDigit() ? Number("", 2, 59) : 0;
    const int64_t seconds = Skip(":") ? Number("", 2, 59) : 0;
    return (is_behind ? -1 : 1) * (60 * (60 * hours + minutes) + seconds) * kMicrosPerSecond;
  }

 private:
  bool HasDigit() const { return !rest_.empty() && absl::ascii_isdigit(rest_.front()); }

  int TakeDigit() {
    const int digit = rest_.front() - '0';
    rest_.remove_prefix(1);
    return digit;
  }

  std::string_view rest_;
  bool failed_ = false;
};

std::optional<UnixMicros> MidnightOf(int year, int month, int day) {
  const absl::CivilSecond midnight(year, month, day);
  if (midnight.month() != month || midnight.day() != day) return std::nullopt;
  return (midnight - kUnixEpoch) * kMicrosPerSecond;
}

absl::CivilSecond CivilTimeOf(UnixMicros time) {
  return kUnixEpoch + DivideDown(time, kMicrosPerSecond);
}

void AppendPadded(int64_t number, size_t digits, std::string& text) {
  const std::string bare = std::to_string(number);
  text.append(digits - std::min(digits, bare.size()), '0') += bare;
}

}  // namespace

std::optional<UnixMicros> ParseTime(std::string_view text) {
  constexpr size_t kDateSize = 10;
  if (text.size() < kDateSize || text[4] != '-') return std::nullopt;
  TimeScanner scanner(text);
  const int year = scanner.Number("", 4, 9999);
  const int month = scanner.Number("-", 2, 12);
  const int day = scanner.Number("-", 2, 31);
  int64_t since_midnight = 0;
  if (scanner.Skip("T") || scanner.Skip(" ")) {
    since_midnight = scanner.TimeOfDay();
    since_midnight -= scanner.Zone();
  }
  const std::optional<UnixMicros> midnight = MidnightOf(year, month, day);
  if (!scanner.has_read_all() || !midnight) return std::nullopt;
  return *midnight + since_midnight;
}

std::optional<UnixMicros> TimeOfNumber(double number) {
  if (10'000'000 <= number && number < 30'000'000 && number == std::floor(number)) {
    const auto digits = static_cast<int>(number);
    if (const auto day = MidnightOf(digits / 10'000, digits / 100 % 100, digits % 100)) return day;
  }
  // A spreadsheet's count of days, or a year, is likelier than a time on the first day of 1970.
  if (number != 0 && std::abs(number) < 86'400) return std::nullopt;
  constexpr double kLatestMicros = 1e17;
  for (const double micros : {number * 1e6, number * 1e3, number, number / 1e3}) {
    if (std::abs(micros) < kLatestMicros) return std::llround(micros);
  }
  return std::nullopt;
}

std::string FormatTime(UnixMicros time) {
  const absl::CivilSecond civil = CivilTimeOf(time);
  std::string text = civil.year() < 0 ? "-" : "";
  AppendPadded(std::abs(civil.year()), 4, text);
  AppendPadded(civil.month(), 2, text += '-');
  AppendPadded(civil.day(), 2, text += '-');
  const int64_t since_midnight = (time % kMicrosPerDay + kMicrosPerDay) % kMicrosPerDay;
  return since_midnight == 0 ? text : text + 'T' + FormatTimeOfDay(since_midnight);
}

std::optional<int64_t> ParseTimeOfDay(std::string_view text) {
  constexpr size_t kWithSeconds = 8;  // Without them it may well be a score or a ratio.
  if (text.size() < kWithSeconds || text[2] != ':') return std::nullopt;
  TimeScanner scanner(text);
  const int64_t micros = scanner.TimeOfDay();
  return scanner.has_read_all() ? std::optional(micros) : std::nullopt;
}

std::string FormatTimeOfDay(int64_t micros) {
  const int64_t seconds = micros / kMicrosPerSecond;
  std::string text;
  AppendPadded(seconds / 3600, 2, text);
  AppendPadded(seconds / 60 % 60, 2, text += ':');
  AppendPadded(seconds % 60, 2, text += ':');
  if (micros % kMicrosPerSecond == 0) return text;
  AppendPadded(micros % kMicrosPerSecond, 6, text += '.');
  return text.erase(text.find_last_not_of('0') + 1);
}

int PartOf(UnixMicros time, pb::FeatureSpec::TimePart part) {
  const absl::CivilSecond civil = CivilTimeOf(time);
  switch (part) {
    case pb::FeatureSpec::hour: return civil.hour();
    case pb::FeatureSpec::weekday: return static_cast<int>(absl::GetWeekday(civil)) + 1;
    case pb::FeatureSpec::day: return civil.day();
    default: return civil.month();
  }
}

}  // namespace shoal
