#include "lib/checkpoint/feature_match.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "lib/base/encoding.h"
#include "lib/base/repeated.h"
#include "lib/data/features/buckets.h"
#include "lib/data/features/input_order.h"
#include "lib/data/features/transformer.h"

namespace shoal {
namespace {

using Item = FeatureMatch::Item;
using List = FeatureMatch::List;

std::string SettingsText(pb::FeatureSpec spec) {
  spec.clear_columns();
  spec.clear_parts();
  spec.clear_keep_ids();
  return spec.SerializeAsString();
}

// Columns are found in any letter case, so their names are compared that way too.
std::vector<Item> NumbersOf(const Features& features, const pb::Statistics& statistics) {
  std::vector<Item> items;
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    const Features::Numeric& numeric = features.numerics()[i];
    if (numeric.is_bucketed()) continue;
    items.push_back(
        {.name = numeric.name(),
         .meaning = absl::StrCat(FoldCase(numeric.name()), "\n", numeric.spec->transform(), "\n",
                                 FoldCase(numeric.spec->as_of())),
         .number = i});
  }
  return InOrder(std::move(items), View(statistics.number_order()));
}

Item BucketedItem(const Features& features, const pb::Statistics& statistics, int number) {
  const Features::Numeric& numeric = features.numerics()[number];
  const Buckets buckets = BucketsOf(features, statistics, number);
  pb::FeatureSpec ranges = *numeric.spec;
  ranges.set_table(buckets.table);
  Item item{.name = numeric.bucket_name(),
            .meaning = absl::StrCat(FoldCase(numeric.name()), "\n", SettingsText(ranges)),
            .number = number,
            .table = buckets.table};
  for (size_t bucket = 0; bucket <= buckets.boundaries.size(); ++bucket)
    item.bucket_keys.push_back(buckets.KeyAt(bucket));
  return item;
}

std::vector<Item> IdsOf(const Features& features, const pb::Statistics& statistics) {
  std::vector<Item> items;
  for (const Features::Ids& feature : features.ids()) {
    const auto& [columns, table, spec, part] = feature;
    const std::string name = feature.name();
    items.push_back({.name = name,
                     .meaning = absl::StrCat(FoldCase(name), "\n", spec->type(), "\n", table),
                     .settings = SettingsText(*spec),
                     .is_sequence = spec->has_max_length(),
                     .table = table});
  }
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    if (features.numerics()[i].is_bucketed())
      items.push_back(BucketedItem(features, statistics, i));
  }
  while (items.size() < features.keyed_inputs(statistics)) {
    const std::string field = absl::StrCat("field ", items.size());
    items.push_back({.name = field, .meaning = field});
  }
  return InOrder(std::move(items), View(statistics.id_order()));
}

std::vector<Item> OutputsOf(const Features& features, const pb::Statistics& statistics) {
  std::vector<Item> items;
  const auto& heads = features.spec().model().heads();
  for (size_t label = 0; const pb::HeadSpec& head : heads) {
    // A head's outputs mean the same as those of a job with only its label.
    const pb::Statistics::Classes classes = ClassesOf(statistics, label++);
    for (const std::string& name : classes.names())
      items.push_back(
          {.name = name, .meaning = absl::StrCat("class\n", name), .settings = head.name()});
    if (!classes.names().empty()) continue;
    // A score that is given another head is that of another chance.
    const auto given = std::ranges::find(heads, head.given(), &pb::HeadSpec::name);
    const std::string condition = head.has_given() ? "\ngiven " + given->label() : "";
    items.push_back({.name = head.label(),
                     .meaning = FoldCase(head.label() + condition),
                     .settings = head.name()});
  }
  for (const std::string& name : statistics.classes())
    items.push_back({.name = name, .meaning = absl::StrCat("class\n", name)});
  if (!items.empty()) return items;
  for (const std::string& column : features.data().label().columns())
    items.push_back({.name = column, .meaning = FoldCase(column)});
  if (items.empty()) items.push_back({.name = "label"});
  return items;
}

// Gives each item without a source the first free one for which `key_of` is the same.
template <typename KeyOfItem>
void MatchBy(KeyOfItem key_of, List& list) {
  const std::vector<int> targets = list.Targets();
  std::multimap<std::string, int> free;
  for (int i = 0; i < std::ssize(list.before); ++i) {
    if (targets[i] == kUnmatched) free.emplace(key_of(list.before[i]), i);
  }
  for (size_t i = 0; i < list.now.size(); ++i) {
    const auto [first, last] = free.equal_range(key_of(list.now[i]));
    if (list.sources[i] != kUnmatched || first == last) continue;
    list.sources[i] = first->second;
    free.erase(first);
  }
}

List Matched(std::vector<Item> before, std::vector<Item> now) {
  List list{.before = std::move(before), .now = std::move(now)};
  list.sources.assign(list.now.size(), kUnmatched);
  MatchBy([](const Item& item) { return absl::StrCat(item.name, item.meaning, item.settings); },
          list);
  MatchBy([](const Item& item) { return item.meaning; }, list);
  return list;
}

void AddUnmatched(const std::vector<Item>& items, const std::vector<int>& partners,
                  std::vector<std::string>& names) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (partners[i] == kUnmatched) names.push_back(items[i].name);
  }
}

}  // namespace

std::vector<int> List::Targets() const {
  std::vector<int> targets(before.size(), kUnmatched);
  for (int i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] != kUnmatched) targets[sources[i]] = i;
  }
  return targets;
}

bool List::HasMatch() const {
  return std::ranges::any_of(sources, [](int source) { return source != kUnmatched; });
}

std::vector<int> List::OrderAsBefore() const {
  std::vector<int> added;
  for (int i = 0; i < std::ssize(now); ++i) {
    if (sources[i] == kUnmatched) added.push_back(i);
  }
  std::vector<int> order = Targets();
  for (size_t place = 0; place < order.size(); ++place) {
    if (order[place] != kUnmatched) continue;
    // A torch model counts its sequences apart from its other ids.
    const auto heir = std::ranges::find_if(
        added, [&](int i) { return now[i].is_sequence == before[place].is_sequence; });
    if (heir == added.end()) continue;
    order[place] = *heir;
    added.erase(heir);
  }
  std::erase(order, kUnmatched);
  order.insert(order.end(), added.begin(), added.end());
  if (std::ranges::is_sorted(order)) order.clear();
  return order;
}

FeatureMatch::FeatureMatch(const pb::CommitRecord& source, const pb::JobSpec& spec,
                           const pb::Statistics& statistics) {
  const Features before(source.job().spec());
  const Features now(spec);
  const pb::Statistics& earlier = source.blueprint().statistics();
  numbers = Matched(NumbersOf(before, earlier), NumbersOf(now, statistics));
  ids = Matched(IdsOf(before, earlier), IdsOf(now, statistics));
  outputs = Matched(OutputsOf(before, earlier), OutputsOf(now, statistics));
  if (!outputs.HasMatch() && outputs.before.size() == outputs.now.size())
    std::iota(outputs.sources.begin(), outputs.sources.end(), 0);
}

std::vector<std::string> FeatureMatch::Added() const {
  std::vector<std::string> names;
  for (const List* list : {&numbers, &ids}) AddUnmatched(list->now, list->sources, names);
  return names;
}

std::vector<std::string> FeatureMatch::Removed() const {
  std::vector<std::string> names;
  for (const List* list : {&numbers, &ids}) AddUnmatched(list->before, list->Targets(), names);
  return names;
}

std::vector<Key> FeatureMatch::StaleKeys() const {
  std::set<std::string> tables_in_use;
  for (const int source : ids.sources) {
    if (source != kUnmatched) tables_in_use.insert(ids.before[source].table);
  }
  std::vector<Key> keys;
  for (const Item& item : ids.before) {
    if (!tables_in_use.contains(item.table))
      keys.insert(keys.end(), item.bucket_keys.begin(), item.bucket_keys.end());
  }
  return keys;
}

}  // namespace shoal
