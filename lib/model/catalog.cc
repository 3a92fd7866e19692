#include "lib/model/catalog.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/base/repeated.h"

namespace shoal {
namespace {

KeyLists ListsOf(const pb::Candidates& candidates) {
  return {View(candidates.keys()), View(candidates.ends()), View(candidates.weights())};
}

void AppendList(const KeyLists& from, size_t list, pb::Candidates& to) {
  ForEachKeyIn(from, list, [&](size_t key, float weight) {
    to.add_keys(from.keys[key]);
    to.add_weights(weight);
  });
  to.add_ends(to.keys_size());
}

}  // namespace

Catalog::Catalog(const ModelSettings& settings)
    : numerics_each_(settings.numerics), own_numerics_(settings.candidate_numerics) {
  for (const ModelSettings::IdFeature& feature : settings.ids)
    is_own_list_.push_back(feature.is_candidate);
  own_lists_ = std::ranges::count(is_own_list_, true);
}

std::optional<size_t> Catalog::Find(Key id) const {
  const auto found = places_.find(id);
  return found == places_.end() ? std::nullopt : std::optional<size_t>(found->second);
}

bool Catalog::Count(Key id, int64_t count) {
  const auto [place, is_new] = places_.try_emplace(id, all_.ids_size());
  if (is_new) {
    all_.add_ids(id);
    all_.add_counts(0);
  }
  *all_.mutable_counts()->Mutable(place->second) += count;
  records_ += count;
  return is_new;
}

void Catalog::Add(const Records& records, const TagNames& names) {
  const Batch batch = records.batch();
  for (size_t record = 0; record < records.size(); ++record) {
    if (!Count(records.TagsOf(record)[0], 1)) continue;
    const auto name = names.find(records.TagsOf(record)[0]);
    all_.add_names(name == names.end() ? "" : name->second);
    for (const int number : own_numerics_)
      all_.add_numerics(batch.numerics[record * numerics_each_ + number]);
    for (size_t list = 0; list < is_own_list_.size(); ++list) {
      if (is_own_list_[list]) AppendList(batch.ids, record * is_own_list_.size() + list, all_);
    }
  }
}

void Catalog::CopyFeatures(const pb::Candidates& from, size_t candidate, pb::Candidates& to) const {
  to.add_names(std::cmp_less(candidate, from.names_size()) ? from.names(static_cast<int>(candidate))
                                                           : "");
  Append(View(from.numerics()).subspan(candidate * own_numerics_.size(), own_numerics_.size()),
         *to.mutable_numerics());
  for (size_t list = 0; list < own_lists_; ++list)
    AppendList(ListsOf(from), candidate * own_lists_ + list, to);
}

void Catalog::AddFrom(const pb::Candidates& from, size_t candidate) {
  if (Count(View(from.ids())[candidate], View(from.counts())[candidate]))
    CopyFeatures(from, candidate, all_);
}

void Catalog::Merge(const pb::Candidates& more) {
  for (int i = 0; i < more.ids_size(); ++i) AddFrom(more, i);
}

Catalog Catalog::EmptyLikeThis() const {
  Catalog empty;
  empty.numerics_each_ = numerics_each_;
  empty.own_numerics_ = own_numerics_;
  empty.is_own_list_ = is_own_list_;
  empty.own_lists_ = own_lists_;
  empty.places_.reserve(size());
  return empty;
}

Catalog Catalog::UpdatedBy(const Catalog& newer) const {
  Catalog updated = EmptyLikeThis();
  for (size_t i = 0; i < size(); ++i) {
    const std::optional<size_t> place = newer.Find(View(all_.ids())[i]);
    updated.AddFrom(place ? newer.all_ : all_, place.value_or(i));
  }
  for (size_t i = 0; i < newer.size(); ++i) {
    if (!Find(View(newer.all_.ids())[i])) updated.AddFrom(newer.all_, i);
  }
  return updated;
}

Catalog Catalog::Without(const std::vector<bool>& unwanted) const {
  Catalog rest = EmptyLikeThis();
  for (size_t i = 0; i < size(); ++i) {
    if (!unwanted[i]) rest.AddFrom(all_, i);
  }
  return rest;
}

Catalog Catalog::SortedById() const {
  std::vector<std::pair<Key, int>> places(places_.begin(), places_.end());
  std::ranges::sort(places);
  Catalog sorted = EmptyLikeThis();
  for (const auto& [id, place] : places) sorted.AddFrom(all_, place);
  return sorted;
}

pb::Candidates Catalog::Part(size_t first, size_t count) const {
  pb::Candidates part;
  for (size_t i = first; i < std::min(size(), first + count); ++i) {
    part.add_ids(View(all_.ids())[i]);
    part.add_counts(View(all_.counts())[i]);
    CopyFeatures(all_, i, part);
  }
  return part;
}

void Catalog::Fill(size_t first, size_t count, Records& batch) const {
  batch.Clear();
  for (size_t i = first; i < std::min(size(), first + count); ++i) AddToBatch(i, batch);
}

void Catalog::AddToBatch(size_t candidate, Records& batch) const {
  pb::Candidates lists;
  for (size_t own = candidate * own_lists_; const bool is_own : is_own_list_)
    is_own ? AppendList(ListsOf(all_), own++, lists) : lists.add_ends(lists.keys_size());
  CopyNumerics(candidate, batch.Add(std::array<float, 2>(), 1, ListsOf(lists)));
}

Records Catalog::Describe(const Records& records) const {
  const Batch batch = records.batch();
  Records described(numerics_each_, is_own_list_.size(), /*labels_each=*/2);
  pb::Candidates lists;
  for (size_t record = 0; record < records.size(); ++record) {
    const std::optional<size_t> place = Find(records.TagsOf(record)[0]);
    if (!place) {
      described.AddFrom(records, record);
      continue;
    }
    lists.Clear();
    size_t list = record * is_own_list_.size();
    for (size_t own = *place * own_lists_; const bool is_own : is_own_list_) {
      is_own ? AppendList(ListsOf(all_), own++, lists) : AppendList(batch.ids, list, lists);
      ++list;
    }
    const std::span<float> numerics = described.Add(std::array<float, 2>(), batch.weights[record],
                                                    ListsOf(lists), records.TagsOf(record));
    std::ranges::copy(batch.numerics.subspan(record * numerics_each_, numerics_each_),
                      numerics.begin());
    CopyNumerics(*place, numerics);
  }
  return described;
}

void Catalog::CopyNumerics(size_t candidate, std::span<float> of_record) const {
  for (size_t k = 0; k < own_numerics_.size(); ++k)
    of_record[own_numerics_[k]] = View(all_.numerics())[candidate * own_numerics_.size() + k];
}

void Catalog::Label(Records& batch) const {
  const std::span<float> labels = batch.mutable_labels();
  absl::flat_hash_map<Key, size_t> firsts(batch.size());
  for (size_t record = 0; record < batch.size(); ++record) {
    const Key id = batch.TagsOf(record)[0];
    const std::optional<size_t> place = Find(id);
    const auto count = static_cast<float>(place ? View(all_.counts())[*place] : 1);
    labels[2 * record] = static_cast<float>(firsts.try_emplace(id, record).first->second);
    labels[2 * record + 1] = std::log(count / static_cast<float>(records_));
  }
}

}  // namespace shoal
