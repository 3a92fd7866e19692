#include "lib/rows/table.h"

#include <map>

#include "tests/support/matchers.h"

namespace shoal {
namespace {

void Set(Table& table, Key key, float value) {
  table.FindEach({&key, 1}, [&](size_t /*position*/, Table::Row row) {
    *table.Write(row == Table::kAbsent ? table.Insert(key) : row) = value;
  });
}

TEST(TableTest, KeysOfOneBucketAndOneTagKeepRowsOfTheirOwn) {
  std::vector<Key> keys;
  for (Key key = 0; keys.size() < 100; ++key) {
    if ((Mix(key) & 0xff'0000'003f) == 0x01'0000'003f) keys.push_back(key);
  }
  Table table(1);
  for (size_t i = 0; i < keys.size(); ++i) Set(table, keys[i], static_cast<float>(i));
  for (size_t i = 0; i < keys.size(); i += 2) table.Erase(table.Find(keys[i]));
  std::vector<float> found;
  table.FindEach(keys, [&](size_t /*position*/, Table::Row row) {
    found.push_back(row == Table::kAbsent ? -1 : *table.Read(row));
  });
  for (size_t i = 0; i < keys.size(); ++i)
    EXPECT_EQ(found.at(i), i % 2 == 0 ? -1 : static_cast<float>(i));
}

TEST(TableTest, ItsIndexMayGrowInTheMiddleOfALookUp) {
  Table table(1);
  std::vector<Key> keys;
  for (const size_t size : {300, 30'000}) {
    while (keys.size() < size) keys.insert(keys.begin() + std::ssize(keys) / 2, keys.size());
    table.FindEach(keys, [&](size_t i, Table::Row row) {
      ASSERT_EQ(table.KeyAt(row == Table::kAbsent ? table.Insert(keys[i]) : row), keys[i]);
    });
    EXPECT_EQ(table.size(), size);
  }
}

TEST(TableTest, RowsAreFoundAgainWhereverTheyHaveGoneMeanwhile) {
  Table table(1);
  std::vector<Key> keys;
  for (Key key = 0; key < 100; ++key) {
    keys.push_back(key);
    if (key % 2 == 0) Set(table, key, 0);
  }
  std::vector<Table::Row> earlier;
  table.FindEach(keys, [&](size_t /*position*/, Table::Row row) { earlier.push_back(row); });
  for (Key key = 0; key < 100; key += 3) table.EraseKey(key);
  for (Key key = 1; key < 30; key += 4) Set(table, key, 0);
  size_t visited = 0;
  table.FindEachAgain(keys, earlier, [&](size_t i, Table::Row row) {
    EXPECT_EQ(i, visited++);
    EXPECT_EQ(row, table.Find(keys[i]));
  });
  EXPECT_EQ(visited, keys.size());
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
    table.Pin(whole ? SnapshotKind::kBase : SnapshotKind::kIncrement);
    const std::map<Key, float> expected = whole ? all : changed;
    changed.clear();
    std::map<Key, float> yielded;
    PackedKeys erased;
    for (pb::Rows rows; table.TakePinned(/*floats=*/4, erased, rows); write_some(9)) {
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
        table.EraseKey(key);
      }
    }
  };
  for (int round = 0; round < 200; ++round) {
    change_some(100);
    const std::map<Key, float> at_pin = ContentsOf(table);
    ASSERT_EQ(at_pin, all);
    table.Pin(SnapshotKind::kIncrement);
    PackedKeys erased;
    for (pb::Rows rows; table.TakePinned(/*floats=*/4, erased, rows); change_some(7))
      copy.Load(erased, rows.keys(), rows.values().data());
    ASSERT_EQ(ContentsOf(copy), at_pin);
  }
}

TEST(TableTest, EvictionLooksAtEveryRowOnce) {
  Table table(1);
  for (Key key = 0; key < 100; ++key) Set(table, key, static_cast<float>(key));
  int looked_at = 0;
  table.EraseIf([&](Table::Row row) {
    ++looked_at;
    return table.KeyAt(row) % 40 != 1;
  });
  EXPECT_EQ(looked_at, 100);
  EXPECT_EQ(ContentsOf(table), (std::map<Key, float>{{1, 1}, {41, 41}, {81, 81}}));
  EXPECT_EQ(table.Lookup(2), nullptr);
  EXPECT_THAT(table.Lookup(41), testing::Pointee(41));
}

TEST(TableTest, KeysThatComeAndGoBetweenPinsLeaveNothingBehind) {
  Table table(1);
  Set(table, 0, 0);
  const size_t bytes = table.MemoryBytes();
  for (Key key = 1; key < 10'000; ++key) {
    Set(table, key, 0);
    table.EraseKey(key);
  }
  EXPECT_EQ(table.MemoryBytes(), bytes);
}

}  // namespace
}  // namespace shoal
