#include "lib/data/formats/arrow/arrow_values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <arrow/util/ree_util.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "lib/base/encoding.h"
#include "lib/data/formats/column_batch.h"

namespace shoal {
namespace {

using arrow::Type;

template <typename Derived, typename Base>
const Derived& As(const Base& base) {
  return static_cast<const Derived&>(base);
}

// One that is out of range stops at the end of it.
int64_t MicrosOf(int64_t count, arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::NANO) return DivideDown(count, 1000);
  const int64_t factor = unit == arrow::TimeUnit::SECOND  ? kMicrosPerSecond
                         : unit == arrow::TimeUnit::MILLI ? 1000
                                                          : 1;
  return std::clamp(count, INT64_MIN / factor, INT64_MAX / factor) * factor;
}

std::string TextOfUuid(std::string_view bytes) {
  std::string text = absl::BytesToHexString({bytes.data(), bytes.size()});
  for (const size_t hyphen : {8, 13, 18, 23}) text.insert(hyphen, 1, '-');
  return text;
}

// Converts one slice of one array.
class SliceConverter {
 public:
  SliceConverter(const arrow::Array& array, int64_t first, std::span<Value> out, ValueRules rules,
                 ValueArena& arena)
      : array_(array), first_(first), out_(out), rules_(rules), arena_(arena) {}

  void Convert() {
    switch (array_.type_id()) {
      case Type::NA: return Each([](int64_t) { return Value(); });
      case Type::BOOL: return EachOf<arrow::BooleanArray>(Value::Boolean);
      case Type::INT8: return EachOf<arrow::Int8Array>(Value::Integer);
      case Type::INT16: return EachOf<arrow::Int16Array>(Value::Integer);
      case Type::INT32: return EachOf<arrow::Int32Array>(Value::Integer);
      case Type::INT64: return EachOf<arrow::Int64Array>(Value::Integer);
      case Type::UINT8: return EachOf<arrow::UInt8Array>(Value::Integer);
      case Type::UINT16: return EachOf<arrow::UInt16Array>(Value::Integer);
      case Type::UINT32: return EachOf<arrow::UInt32Array>(Value::Integer);
      case Type::UINT64:
        return EachOf<arrow::UInt64Array>([&](uint64_t number) { return arena_.Unsigned(number); });
      case Type::HALF_FLOAT:
        return EachOf<arrow::HalfFloatArray>([](uint16_t bits) {
          return Value::Float(arrow::util::Float16::FromBits(bits).ToFloat());
        });
      case Type::FLOAT: return EachOf<arrow::FloatArray>(Value::Float);
      case Type::DOUBLE: return EachOf<arrow::DoubleArray>(Value::Double);
      case Type::STRING:
      case Type::BINARY: return ConvertAdjacentBytes<arrow::BinaryArray>();
      case Type::LARGE_STRING:
      case Type::LARGE_BINARY: return ConvertAdjacentBytes<arrow::LargeBinaryArray>();
      case Type::STRING_VIEW:
      case Type::BINARY_VIEW: return ConvertBytes<arrow::BinaryViewArray>();
      case Type::FIXED_SIZE_BINARY: return ConvertBytes<arrow::FixedSizeBinaryArray>();
      case Type::DICTIONARY: {
        const auto& coded = As<arrow::DictionaryArray>(array_);
        return Each(
            [&](int64_t row) { return One(*coded.dictionary(), coded.GetValueIndex(row)); });
      }
      case Type::MAP:
      case Type::LIST: return ConvertLists<arrow::ListArray>();
      case Type::LARGE_LIST: return ConvertLists<arrow::LargeListArray>();
      case Type::FIXED_SIZE_LIST: return ConvertLists<arrow::FixedSizeListArray>();
      case Type::STRUCT: return Each([&](int64_t row) { return MapOfFields(row); });
      default: return rules_ == ValueRules::kFirst ? Print() : ConvertRicherTypes();
    }
  }

 private:
  // The first rules took all of these as Arrow prints them.
  void ConvertRicherTypes() {
    const auto time_of_day = [&](int64_t count) {
      const auto unit = As<arrow::TimeType>(*array_.type()).unit();
      return arena_.Text(FormatTimeOfDay(MicrosOf(count, unit)));
    };
    switch (array_.type_id()) {
      case Type::DATE32:
        return EachOf<arrow::Date32Array>([](int64_t days) {
          return Value::Time(
              MicrosOf(days * (kMicrosPerDay / kMicrosPerSecond), arrow::TimeUnit::SECOND));
        });
      case Type::DATE64:
        return EachOf<arrow::Date64Array>(
            [](int64_t count) { return Value::Time(MicrosOf(count, arrow::TimeUnit::MILLI)); });
      case Type::TIMESTAMP:
        return EachOf<arrow::TimestampArray>([&](int64_t count) {
          return Value::Time(MicrosOf(count, As<arrow::TimestampType>(*array_.type()).unit()));
        });
      case Type::TIME32: return EachOf<arrow::Time32Array>(time_of_day);
      case Type::TIME64: return EachOf<arrow::Time64Array>(time_of_day);
      case Type::DURATION:
        return EachOf<arrow::DurationArray>([&](int64_t count) {
          const int64_t micros = MicrosOf(count, As<arrow::DurationType>(*array_.type()).unit());
          return Value::Double(static_cast<double>(micros) / kMicrosPerSecond);
        });
      case Type::DECIMAL32: return ConvertDecimals<arrow::Decimal32Array>();
      case Type::DECIMAL64: return ConvertDecimals<arrow::Decimal64Array>();
      case Type::DECIMAL128: return ConvertDecimals<arrow::Decimal128Array>();
      case Type::DECIMAL256: return ConvertDecimals<arrow::Decimal256Array>();
      case Type::LIST_VIEW: return ConvertLists<arrow::ListViewArray>();
      case Type::LARGE_LIST_VIEW: return ConvertLists<arrow::LargeListViewArray>();
      case Type::RUN_END_ENCODED: {
        const arrow::ArraySpan runs(*array_.data());
        const arrow::Array& values = *As<arrow::RunEndEncodedArray>(array_).values();
        return Each([&](int64_t row) {
          return One(values, arrow::ree_util::FindPhysicalIndex(runs, row, runs.offset));
        });
      }
      case Type::EXTENSION: return ConvertExtension();
      default: return Print();
    }
  }

  void ConvertExtension() {
    const arrow::Array& storage = *As<arrow::ExtensionArray>(array_).storage();
    const std::string name = As<arrow::ExtensionType>(*array_.type()).extension_name();
    if (name == "arrow.uuid") {
      Each([&](int64_t row) {
        return arena_.Text(TextOfUuid(As<arrow::FixedSizeBinaryArray>(storage).GetView(row)));
      });
    } else if (name == "arrow.bool8") {
      Each([&](int64_t row) {
        return Value::Boolean(As<arrow::Int8Array>(storage).Value(row) != 0);
      });
    } else {
      ConvertArrowValues(storage, first_, out_, rules_, arena_);
    }
  }

  template <typename Make>
  void Each(Make make) {
    const uint8_t* const valid = array_.null_bitmap_data();
    const int64_t offset = array_.offset();
    for (int64_t row = first_; Value & value : out_) {
      const bool is_null = valid != nullptr && !arrow::bit_util::GetBit(valid, offset + row);
      value = is_null ? Value() : make(row);
      ++row;
    }
  }

  template <typename Array, typename Make>
  [[gnu::flatten]] void EachOf(Make&& make) {
    Each([&](int64_t row) { return make(As<Array>(array_).Value(row)); });
  }

  Value One(const arrow::Array& array, int64_t row) {
    Value value;
    ConvertArrowValues(array, row, {&value, 1}, rules_, arena_);
    return value;
  }

  template <typename Array>
  void ConvertBytes() {
    Each([&](int64_t row) {
      const std::string_view bytes = As<Array>(array_).GetView(row);
      return IsUtf8(bytes) ? Value::Text(bytes) : arena_.Bytes(bytes);
    });
  }

  // The values lie end to end, so one test can show that all of them are words.
  template <typename Array>
  void ConvertAdjacentBytes() {
    const auto& array = As<Array>(array_);
    const auto* const offsets = array.raw_value_offsets();
    const auto* const bytes = reinterpret_cast<const char*>(array.raw_data());
    const int64_t end = offsets[first_ + std::ssize(out_)];
    if (bytes == nullptr || end + 8 > array.value_data()->capacity() ||
        !IsWord({bytes + offsets[first_], bytes + end}))
      return ConvertBytes<Array>();
    Each([&](int64_t row) {
      return Value::Word({bytes + offsets[row], bytes + offsets[row + 1]});
    });
  }

  template <typename Array>
  void ConvertDecimals() {
    Each([&](int64_t row) {
      return Value::Numeral(arena_.Keep(As<Array>(array_).FormatValue(row)));
    });
  }

  void Print() {
    Each([&](int64_t row) {
      const auto scalar = array_.GetScalar(row);
      return scalar.ok() ? arena_.Bytes((*scalar)->ToString()) : Value::Nested();
    });
  }

  template <typename Array>
  void ConvertLists() {
    const auto& lists = As<Array>(array_);
    const arrow::Array& values = *lists.values();
    const bool has_pairs = values.type_id() == Type::STRUCT && values.num_fields() == 2;
    if (!has_pairs && values.num_fields() > 0) return Each([](int64_t) { return Value::Nested(); });
    Each([&](int64_t row) {
      // One more than the limit is enough for the record to be refused.
      const int64_t count = std::min<int64_t>(lists.value_length(row), kLongestList + 1);
      const std::span<Value> items = arena_.NewItems(has_pairs ? 2 * count : count);
      if (has_pairs) {
        for (int64_t i = 0; i < 2 * count; ++i) {
          const auto& field = As<arrow::StructArray>(values).field(static_cast<int>(i % 2));
          items[i] = One(*field, lists.value_offset(row) + i / 2);
        }
      } else if (count > 0) {
        ConvertArrowValues(values, lists.value_offset(row), items, rules_, arena_);
      }
      if (!std::ranges::all_of(items, &Value::is_single)) return Value::Nested();
      return has_pairs ? Value::Map(items, /*is_reshaped=*/lists.type_id() != Type::MAP)
                       : Value::List(items);
    });
  }

  // A field that is a list gives its name to each of its values.
  Value MapOfFields(int64_t row) {
    std::vector<Value> items;
    bool has_lists = false;
    for (int i = 0; i < array_.num_fields(); ++i) {
      const Value field = One(*As<arrow::StructArray>(array_).field(i), row);
      if (!field.is_single() && field.type() != Value::Type::kList) return Value::Nested();
      has_lists = has_lists || !field.is_single();
      const Value name = arena_.Bytes(array_.type()->field(i)->name());
      for (const Value& item : field.is_single() ? std::span(&field, 1) : field.items())
        items.insert(items.end(), {name, item});
    }
    return Value::Map(arena_.Keep(items), has_lists);
  }

  const arrow::Array& array_;
  const int64_t first_;
  const std::span<Value> out_;
  const ValueRules rules_;
  ValueArena& arena_;
};

}  // namespace

void ConvertArrowValues(const arrow::Array& array, int64_t first, std::span<Value> out,
                        ValueRules rules, ValueArena& arena) {
  SliceConverter(array, first, out, rules, arena).Convert();
}

}  // namespace shoal
