#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/data/values/value_reader.h"

namespace shoal {

// One column of the records that a survey has read.
struct ColumnSample {
  // An id of a list, or an index of libsvm or libffm.
  struct Item {
    uint32_t record;
    float value;
    uint64_t id;
  };

  // Records come in order, and may skip a column. Resize() fills in for those that did.
  void Add(const Value& value, ValueReader& values, size_t record);
  void AddList(std::span<const Value> list, ValueReader& values, size_t record);
  void Resize(size_t records);

  std::string name;
  std::vector<uint64_t> ids;    // By record, hashed.
  std::vector<double> numbers;  // By record. NaN where there is none.
  std::vector<Item> items;      // In order of record. They stand in place of its entry in `ids`.
  int64_t texts = 0;            // Values that are no numbers.
  int64_t with_bars = 0;
  std::string first_text;
  std::string doubtful;  // Such as 1,250, which could be read in two ways.
  bool padded = false;   // Like 007.
  bool has_lists = false;
  bool has_lists_of_fractions = false;
  bool is_nested = false;
  bool is_repeated = false;  // Its name is.
};

// What a column seems to hold.
struct SurveyedColumn {
  enum class Kind {
    kAmounts,
    kLikelyIds,  // Whole numbers, which could be amounts after all.
    kIds,
    kUseless
  };

  ColumnSample sample;
  Kind kind = Kind::kIds;
  std::string remark;     // Why it is useless, or why numbers are taken for ids.
  std::string separator;  // Of a list in a cell of text.
  int64_t distinct = 0;
  bool has_long_tail = false;
  bool recurs = false;  // It has whole numbers, each often enough to learn a row for.
};

// `labels` has a number for each record. If there are more records than these, a number need not
// have recurred so often.
SurveyedColumn JudgeColumn(ColumnSample sample, const std::vector<double>& labels, bool saw_all);

}  // namespace shoal
