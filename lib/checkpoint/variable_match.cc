#include "lib/checkpoint/variable_match.h"

#include <algorithm>
#include <map>
#include <numeric>

#include <array>
#include <ranges>
#include "absl/strings/str_cat.h"
#include "lib/model/network.h"
#include "lib/model/settings.h"

namespace shoal {
namespace {

using Outcome = VariableMatch::Outcome;
using Places = std::map<std::string, VariablePlace>;
using AxesByName = std::map<std::string, std::vector<Axis>>;

// A user's model says nothing of what its weights stand for.
AxesByName AxesOf(const pb::JobSpec& spec, const pb::Statistics& statistics) {
  const auto network = Network::Create(SettingsOf(spec, statistics));
  return network.ok() ? (*network)->Axes() : AxesByName();
}

// What the source calls the same feature or output, or kNew.
constexpr int kNew = -2;
int InSource(const FeatureMatch::List& list, int position) {
  if (position < 0) return position;
  return list.sources[position] == kUnmatched ? kNew : list.sources[position];
}

Columns InSource(const FeatureMatch& features, Columns columns) {
  using Kind = Columns::Kind;
  if (columns.kind == Kind::kUnits) return columns;
  columns.first = InSource(columns.kind == Kind::kNumber   ? features.numbers
                           : columns.kind == Kind::kOutput ? features.outputs
                                                           : features.ids,
                           columns.first);
  if (columns.kind == Kind::kPairOfIds) columns.second = InSource(features.ids, columns.second);
  return columns;
}

auto MeaningOf(const Columns& columns) {
  return std::tuple(columns.kind, std::min(columns.first, columns.second),
                    std::max(columns.first, columns.second));
}

// The source's position for each position along an axis. There is none if columns that mean the
// same differ in width. Several that mean the same are paired in order.
std::optional<std::vector<int>> SourcesAlong(const Axis& before, const Axis& now,
                                             const FeatureMatch& features) {
  std::multimap<decltype(MeaningOf({})), std::pair<size_t, size_t>> free;  // Offsets and widths.
  for (size_t offset = 0; const Columns& columns : before) {
    free.emplace(MeaningOf(columns), std::pair(offset, columns.width));
    offset += columns.width;
  }
  std::vector<int> sources;
  for (const Columns& columns : now) {
    sources.insert(sources.end(), columns.width, kUnmatched);
    const auto [found, end] = free.equal_range(MeaningOf(InSource(features, columns)));
    if (found == end) continue;
    const auto [offset, width] = free.extract(found).mapped();
    if (width != columns.width) return std::nullopt;
    std::iota(sources.end() - static_cast<ptrdiff_t>(width), sources.end(),
              static_cast<int>(offset));
  }
  return sources;
}

// Each output of a built-in model has a bias that is a variable of its own. These are the names
// that they have in the source, or nothing for a new output.
std::map<std::string, std::string> BiasNames(const FeatureMatch::List& outputs) {
  const auto name = [](size_t output, size_t count) {
    return count == 1 ? std::string("bias") : absl::StrCat("bias/", output);
  };
  std::map<std::string, std::string> names;
  for (size_t i = 0; i < outputs.now.size(); ++i) {
    const int source = outputs.sources[i];
    names[name(i, outputs.now.size())] =
        source == kUnmatched ? "" : name(source, outputs.before.size());
  }
  return names;
}

Outcome TakeWhole(const VariableMatch& match) {
  return std::ranges::equal(match.from.variable->shape(), match.to.variable->shape())
             ? Outcome::kCarried
             : Outcome::kOtherShape;
}

Outcome Follow(const std::vector<Axis>& before, const std::vector<Axis>& now,
               const FeatureMatch& features, VariableMatch& match) {
  if (before.size() != now.size()) return Outcome::kOtherShape;
  std::array<std::vector<int>, 2> sources = {{{0}, {0}}};
  bool is_unchanged = true;
  for (size_t i = 0; i < now.size(); ++i) {
    std::optional<std::vector<int>> along = SourcesAlong(before[i], now[i], features);
    if (!along) return Outcome::kOtherShape;
    if (std::ranges::max(*along) == kUnmatched)
      return TakeWhole(match) == Outcome::kCarried || before[i][0].kind == now[i][0].kind
                 ? Outcome::kOtherFeatures
                 : Outcome::kOtherShape;
    is_unchanged =
        is_unchanged &&
        std::ranges::equal(*along, std::views::iota(0, static_cast<int>(WidthOf(before[i]))));
    sources.at(i) = *std::move(along);
  }
  if (is_unchanged) return Outcome::kCarried;
  match.rows = std::move(sources[0]);
  match.columns = std::move(sources[1]);
  match.source_columns = before.size() > 1 ? WidthOf(before[1]) : 1;
  return Outcome::kCarried;
}

}  // namespace

std::optional<size_t> VariableMatch::SourceOf(size_t value) const {
  if (is_whole()) return value;
  const int row = rows[value / columns.size()];
  const int column = columns[value % columns.size()];
  if (row == kUnmatched || column == kUnmatched) return std::nullopt;
  return row * source_columns + column;
}

std::vector<VariableMatch> MatchVariables(const pb::CommitRecord& source, const pb::JobSpec& spec,
                                          const pb::Blueprint& blueprint,
                                          const FeatureMatch& features) {
  const AxesByName axes_before = AxesOf(source.job().spec(), source.blueprint().statistics());
  const AxesByName axes_now = AxesOf(spec, blueprint.statistics());
  const auto biases = BiasNames(features.outputs);
  const Places before = PlacesOf(source.blueprint().layout());
  std::vector<VariableMatch> matches;
  for (const auto& [name, place] : PlacesOf(blueprint.layout())) {
    VariableMatch& match = matches.emplace_back(VariableMatch{.name = name, .to = place});
    const auto found =
        before.find(!axes_now.empty() && biases.contains(name) ? biases.at(name) : name);
    if (found == before.end()) continue;
    match.from = found->second;
    if ((match.from.table < 0) != (match.to.table < 0)) {
      match.outcome = Outcome::kOtherShape;
    } else if (axes_before.empty() || axes_now.empty()) {
      match.outcome = TakeWhole(match);
    } else {
      match.outcome = Follow(axes_before.at(found->first), axes_now.at(name), features, match);
    }
  }
  return matches;
}

}  // namespace shoal
