#include "lib/data/formats/tf_example.h"

namespace shoal {

void TfExampleParser::Parse(std::string_view bytes, int64_t line, NamedColumns& columns,
                            BatchBuilder& builder) {
  columns.BeginRecord(line, builder);
  if (!example_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return builder.Spoil("is not a tf.Example");
  for (const pb::TfExample::Feature& feature : example_.features().features()) {
    const int column = columns.Take(feature.name(), builder);
    if (column < 0) continue;
    const pb::TfExample::Value& value = feature.value();
    items_.clear();
    for (const std::string& text : value.texts().values())
      items_.push_back(builder.arena().Bytes(text));
    for (const float number : value.floats().values()) items_.push_back(Value::Float(number));
    for (const int64_t number : value.integers().values()) items_.push_back(Value::Integer(number));
    if (value.has_texts() || value.has_floats() || value.has_integers())
      builder[column] = items_.size() == 1 ? items_[0] : Value::List(builder.arena().Keep(items_));
  }
}

}  // namespace shoal
