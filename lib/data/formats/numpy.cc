#include "lib/data/formats/numpy.h"

#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/archive.h"

namespace shoal {
namespace {

constexpr std::string_view kNumpyMagic = "\x93NUMPY";

template <typename T>
T NumberAt(const char* bytes, size_t size = sizeof(T)) {
  T number{};
  std::memcpy(&number, bytes, size);
  return number;
}

// What follows a key of the header's dictionary, between two marks.
std::string EntryOf(const std::string& header, const std::string& key, char open, char close) {
  const size_t begin = header.find(open, header.find(':', header.find("'" + key + "'")));
  if (begin == std::string::npos) return "";
  return header.substr(begin + 1, header.find(close, begin + 1) - begin - 1);
}

}  // namespace

absl::StatusOr<std::map<std::string, NumpyArray>> NumpyArray::ParseFile(std::string bytes,
                                                                        const std::string& path) {
  std::map<std::string, NumpyArray> arrays;
  const auto add = [&](const std::string& name, std::string own) {
    absl::StatusOr<NumpyArray> array = Parse(std::move(own));
    if (!array.ok())
      return Within(name.empty() ? path : path + ", array " + Quoted(name), array.status());
    arrays.emplace(name, *std::move(array));
    return absl::OkStatus();
  };
  if (!bytes.starts_with("PK")) {
    SHOAL_RETURN_IF_ERROR(add("", std::move(bytes)));
    return arrays;
  }
  SHOAL_ASSIGN_OR_RETURN(const auto members, ListMembers(ReadBuffer(StreamOf(bytes)), path));
  for (const std::string& member : members) {
    SHOAL_ASSIGN_OR_RETURN(auto stream, FromMember(ReadBuffer(StreamOf(bytes)), {path, member}));
    ReadBuffer whole(std::move(stream));
    while (!whole.exhausted()) SHOAL_RETURN_IF_ERROR(whole.Refill());
    SHOAL_RETURN_IF_ERROR(add(member.substr(0, member.rfind(".npy")), std::string(whole.bytes())));
  }
  return arrays;
}

absl::StatusOr<NumpyArray> NumpyArray::Parse(std::string bytes) {
  // The magic is followed by two bytes of version, and then by the header's length.
  constexpr size_t kLengthAt = kNumpyMagic.size() + 2;
  if (!bytes.starts_with(kNumpyMagic) || bytes.size() < kLengthAt + sizeof(uint32_t))
    return Invalid("is not what numpy.save() or numpy.savez() writes");
  const size_t length_size = bytes[kNumpyMagic.size()] == 1 ? 2 : 4;
  const size_t length = NumberAt<uint32_t>(&bytes[kLengthAt], length_size);
  NumpyArray array;
  SHOAL_RETURN_IF_ERROR(array.ReadHeader(bytes.substr(kLengthAt + length_size, length)));
  array.begin_ = kLengthAt + length_size + length;
  auto needed = static_cast<double>(array.item_size_);
  for (const size_t extent : array.shape_) needed *= static_cast<double>(extent);
  if (static_cast<double>(array.begin_) + needed > static_cast<double>(bytes.size()))
    return Invalid("is cut short; save it again");
  array.bytes_ = std::move(bytes);
  return array;
}

absl::Status NumpyArray::ReadHeader(const std::string& header) {
  const std::string type = EntryOf(header, "descr", '\'', '\'');
  uint32_t size = 0;
  if (type.size() > 2 && type[0] != '>' && absl::SimpleAtoi(type.substr(2), &size)) kind_ = type[1];
  const bool is_number = (size == 2 || size == 4 || size == 8) &&
                         std::string_view("fiu").find(kind_) != std::string_view::npos;
  if (!is_number && (has_numbers() || size == 0)) {
    return Invalid(
        "has the type %s; save vectors with .astype(\"float32\"), and ids as int64 or with "
        ".astype(str)",
        Quoted(type));
  }
  item_size_ = kind_ == 'U' ? sizeof(char32_t) * size : size;
  is_by_column_ = EntryOf(header, "fortran_order", ' ', ',') == "True";
  for (const auto extent :
       absl::StrSplit(EntryOf(header, "shape", '(', ')'), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(extent, &shape_.emplace_back())) return Invalid("has a damaged header");
  }
  return absl::OkStatus();
}

Value NumpyArray::At(size_t row, size_t column, std::string& text) const {
  const size_t index = shape_.size() == 1 ? row
                       : is_by_column_    ? column * shape_[0] + row
                                          : row * shape_[1] + column;
  const char* const item = &bytes_[begin_ + index * item_size_];
  if (kind_ == 'f') {
    if (item_size_ == sizeof(double)) return Value::Double(NumberAt<double>(item));
    return Value::Float(item_size_ == sizeof(float) ? NumberAt<float>(item)
                                                    : static_cast<float>(NumberAt<_Float16>(item)));
  }
  if (kind_ == 'i') {
    const size_t unused_bits = 64 - 8 * item_size_;
    return Value::Integer(
        static_cast<int64_t>(NumberAt<uint64_t>(item, item_size_) << unused_bits) >> unused_bits);
  }
  if (kind_ == 'u')
    return Value::Numeral(text = std::to_string(NumberAt<uint64_t>(item, item_size_)));
  text.assign(item, kind_ == 'S' ? strnlen(item, item_size_) : 0);
  for (size_t at = 0; kind_ == 'U' && at < item_size_; at += sizeof(char32_t)) {
    if (const auto code = NumberAt<char32_t>(item + at); code != 0) AppendUtf8(code, text);
  }
  return Value::Text(text);
}

}  // namespace shoal
