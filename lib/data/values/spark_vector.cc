#include "lib/data/values/spark_vector.h"

#include <map>

namespace shoal {

std::optional<std::vector<double>> ReadSparkVector(const Value& map, const ValueReader& reader,
                                                   size_t most) {
  std::map<std::string, std::vector<double>> fields = {
      {"type", {}}, {"size", {}}, {"indices", {}}, {"values", {}}};
  for (size_t i = 0; i < map.items().size(); i += 2) {
    const auto field = fields.find(TextOf(map.items()[i]));
    double number = 0;
    if (field == fields.end() || !reader.Number(map.items()[i + 1], number)) return std::nullopt;
    if (field->first == "values" || !std::isnan(number)) field->second.push_back(number);
  }
  const std::vector<double>& values = fields["values"];
  const std::vector<double>& indices = fields["indices"];
  if (fields["size"].empty() && indices.empty())
    return !values.empty() && values.size() <= most ? std::optional(values) : std::nullopt;
  const double size = fields["size"].size() == 1 ? std::floor(fields["size"][0]) : 0;
  if (size < 1 || size > static_cast<double>(most) || indices.size() != values.size())
    return std::nullopt;
  std::vector<double> dense(static_cast<size_t>(size));
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= size) return std::nullopt;
    dense[static_cast<size_t>(indices[i])] = values[i];
  }
  return dense;
}

}  // namespace shoal
