#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "lib/data/values/value_reader.h"

namespace shoal {

// One column of the records that a survey has read.
struct ColumnSample {
  // An id of a list or a map, a number of a vector, or an index of libsvm or libffm.
  struct Item {
    uint32_t record;
    float value;
    uint64_t id;
  };

  static constexpr size_t kMostOddTexts = 50;

  // Records come in order, and may skip a column. Resize() fills in for those that did.
  void Add(const Value& cell, ValueReader& values, size_t record);
  // Takes a text as it is, even if it looks like a list.
  void AddSingle(const Value& value, ValueReader& values, size_t record);
  void Resize(size_t records);

  std::string name;
  std::vector<uint64_t> ids;    // By record, hashed.
  std::vector<double> numbers;  // By record. NaN where there is none.
  std::vector<Item> items;      // In order of record. They stand in place of its entry in `ids`.
  int64_t texts = 0;            // Values that are no numbers.
  int64_t times = 0;            // They count among the numbers.
  int64_t with_bars = 0;
  std::set<std::string> odd_texts;  // The first few different ones.
  std::set<size_t> list_sizes;      // Likewise, and not 0.
  std::string first_text;
  std::string doubtful;  // Such as 1,250, which could be read in two ways.
  bool padded = false;   // Like 007.
  bool has_lists = false;
  bool has_lists_of_fractions = false;
  bool has_lists_of_texts = false;
  bool has_maps = false;
  bool is_nested = false;
  bool is_repeated = false;  // Its name is.

 private:
  void AddList(std::span<const Value> list, ValueReader& values, size_t record);
  void AddMap(const Value& map, ValueReader& values, size_t record);
};

}  // namespace shoal
