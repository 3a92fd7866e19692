#include "lib/stream/kafka/message_reader.h"

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/delimited_scanner.h"
#include "lib/data/formats/json_lines.h"
#include "lib/spec/stream_rules.h"

namespace shoal {

MessageReader::MessageReader(const Messages& messages, const ReadRequest& request,
                             SchemaRegistry& registry)
    : RecordwiseReader(request.path, "offset", /*one_by_one=*/false),
      messages_(messages),
      data_(request.features.data()),
      format_(MessageFormatOf(data_)),
      separator_(data_.has_separator()          ? data_.separator()
                 : format_ == pb::DataSpec::tsv ? "\t"
                                                : ","),
      registry_(registry),
      columns_(request, dialect_) {
  if (format_ != pb::DataSpec::csv && format_ != pb::DataSpec::tsv) return;
  columns_.BeginRecord(0, builder_);
  for (const std::string& name : data_.columns())
    columns_of_fields_.push_back(columns_.Take(name, builder_));
}

absl::StatusOr<bool> MessageReader::ReadRecord() {
  if (next_ == messages_.all.size()) return false;
  const size_t begin = next_ == 0 ? 0 : messages_.all[next_ - 1].end;
  const auto [offset, end] = messages_.all[next_++];
  std::string_view message = std::string_view(messages_.bytes).substr(begin, end - begin);
  position_.line = offset;

  if (format_ == pb::DataSpec::avro) {
    SHOAL_RETURN_IF_ERROR(ReadAvro(message));
  } else if (format_ == pb::DataSpec::tfrecord) {
    example_.Parse(message, offset, columns_, builder_);
  } else if (!IsUtf8(message)) {
    builder_.Spoil("is not UTF-8; if it is not text, give spec.data.format");
  } else {
    if (message.starts_with(kUtf8Mark)) message.remove_prefix(kUtf8Mark.size());
    format_ == pb::DataSpec::jsonl ? ParseJsonRecord(message, offset, columns_, builder_)
                                   : ReadDelimited(message);
  }
  return true;
}

// Setting up a scanner costs more than splitting a line, so only a line that needs one gets one.
void MessageReader::ReadDelimited(std::string_view line) {
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  size_t fields = 0;
  const auto lacks = [&](char c) { return line.find(c) == std::string_view::npos; };
  if (separator_.size() == 1 && lacks('"') && lacks('\n') && lacks(' ')) {
    for (size_t begin = 0, end = 0; begin <= line.size(); begin = end + 1) {
      end = std::min(line.find(separator_[0], begin), line.size());
      const std::string_view text = line.substr(begin, end - begin);
      SetField(fields++, IsWord(text) ? Value::Word(text) : Value::Text(text));
    }
  } else {
    DelimitedScanner scanner(ReadBuffer(StreamOf(line)), "", separator_, 1);
    const absl::StatusOr<bool> found = scanner.Next();
    if (!found.ok()) return builder_.Spoil("has a quote that is not closed, or text after one");
    for (const Value& field : *found ? scanner.fields() : std::span<const Value>())
      SetField(fields++, builder_.arena().Text(field.text()));
    if (*found && scanner.Next().value_or(true))
      return builder_.Spoil("has several lines; send each record as a message of its own");
  }
  if (fields == columns_of_fields_.size()) return;
  builder_.Spoil(absl::StrFormat("has %s between the separators %s, and spec.data.columns has %d",
                                 Counted(static_cast<int64_t>(fields), "field"), Quoted(separator_),
                                 columns_of_fields_.size()));
}

void MessageReader::SetField(size_t field, Value value) {
  if (field < columns_of_fields_.size() && columns_of_fields_[field] >= 0)
    builder_[columns_of_fields_[field]] = value;
}

// The header is a zero byte, and the schema's id in four bytes from the highest.
absl::Status MessageReader::ReadAvro(std::string_view message) {
  constexpr size_t kHeaderSize = 5;
  if (message.size() < kHeaderSize || message.front() != '\0') {
    builder_.Spoil("does not begin with a schema registry's header");
    return absl::OkStatus();
  }
  uint32_t id = 0;
  for (const char byte : message.substr(1, 4)) id = id << 8 | static_cast<uint8_t>(byte);
  const absl::StatusOr<const AvroSchema*> schema = registry_.Find(id);
  if (schema.ok()) (*schema)->Read(message.substr(kHeaderSize), position_.line, columns_, builder_);
  if (!absl::IsNotFound(schema.status())) return schema.status();
  builder_.Spoil(MessageOf(schema.status()));
  return absl::OkStatus();
}

}  // namespace shoal
