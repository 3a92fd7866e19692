#include "lib/store/table.h"

#include <map>

#include "absl/container/flat_hash_map.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

void Set(Table& table, Key key, float value) {
  std::vector<Table::Row> rows;
  table.Find({&key, 1}, rows);
  *table.Write(rows[0] == Table::kAbsent ? table.Insert(key) : rows[0]) = value;
}

TEST(TableTest, KeysWithOneHashKeepRowsOfTheirOwn) {
  absl::flat_hash_map<uint32_t, Key> by_hash;
  Table table(1);
  std::vector<Key> keys;
  for (Key key = 0; key < 300'000; ++key) {
    by_hash[static_cast<uint32_t>(Mix(key))] = key;
    Set(table, keys.emplace_back(key), static_cast<float>(key));
  }
  ASSERT_LT(by_hash.size(), keys.size());

  std::vector<Table::Row> rows;
  table.Find(keys, rows);
  for (const Key key : keys) ASSERT_EQ(*table.Read(rows[key]), static_cast<float>(key));
}

TEST(TableTest, APinYieldsTheRowsOfItsMomentWhateverIsWrittenMeanwhile) {
  Random random(1);
  Table table(1);
  std::map<Key, float> all;
  std::map<Key, float> changed;
  const auto write_some = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const Key key = random.Below(2000);
      Set(table, key, changed[key] = all[key] = static_cast<float>(random.Below(1000)));
    }
  };
  for (int round = 0; round < 30; ++round) {
    write_some(64);
    const bool whole = round % 4 == 0;
    table.Pin(whole ? Table::Scope::kAll : Table::Scope::kChanged);
    const std::map<Key, float> expected = whole ? all : changed;
    changed.clear();
    std::map<Key, float> yielded;
    Halves erased;
    for (pb::Rows rows; table.TakePinned(5, erased, rows); write_some(9)) {
      for (int i = 0; i < rows.keys_size(); ++i)
        ASSERT_TRUE(yielded.emplace(rows.keys(i), rows.values(i)).second);
    }
    ASSERT_EQ(yielded, expected);
  }
}

std::map<Key, float> ContentsOf(const Table& table) {
  std::map<Key, float> contents;
  for (Table::Row row = 0; row < table.size(); ++row) {
    contents[table.KeyAt(row)] = *table.Read(row);
    EXPECT_EQ(table.Find(table.KeyAt(row)), row);
  }
  return contents;
}

TEST(TableTest, ItsIncrementsRebuildItWhateverIsErasedMeanwhile) {
  Random random(2);
  Table table(1, /*largest_slab_bytes=*/100);
  Table copy(1);
  std::map<Key, float> all;
  const auto change_some = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const Key key = random.Below(300);
      if (random.Below(2) == 0) {
        Set(table, key, all[key] = static_cast<float>(random.Below(1000)));
      } else if (all.erase(key) > 0) {
        table.Erase(table.Find(key));
      }
    }
  };
  for (int round = 0; round < 200; ++round) {
    change_some(100);
    const std::map<Key, float> at_pin = ContentsOf(table);
    ASSERT_EQ(at_pin, all);
    table.Pin(Table::Scope::kChanged);
    Halves erased;
    for (pb::Rows rows; table.TakePinned(5, erased, rows); change_some(7))
      copy.Load(erased, rows.keys(), rows.values().data());
    ASSERT_EQ(ContentsOf(copy), at_pin);
  }
}

TEST(TableTest, KeysThatComeAndGoBetweenPinsLeaveNothingBehind) {
  Table table(1);
  Set(table, 0, 0);
  const size_t bytes = table.MemoryBytes();
  for (Key key = 1; key < 10'000; ++key) {
    Set(table, key, 0);
    table.Erase(table.Find(key));
  }
  EXPECT_EQ(table.MemoryBytes(), bytes);
}

}  // namespace
}  // namespace shoal
