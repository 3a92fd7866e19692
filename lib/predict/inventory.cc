#include "lib/predict/inventory.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/escaping.h"
#include "lib/core/status.h"

namespace shoal {
namespace {

class Sha256 {
 public:
  Sha256() { SHOAL_CHECK(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1); }

  void Add(const void* bytes, size_t size) {
    SHOAL_CHECK(EVP_DigestUpdate(context_.get(), bytes, size) == 1);
  }

  std::string Hex() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHOAL_CHECK(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1);
    return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

using SortedRows = std::vector<std::pair<Key, const float*>>;

SortedRows SortRows(const SavedModel& model, int index) {
  SortedRows rows;
  for (const Partition& partition : model.partitions()) {
    const Table& table = partition.table(index);
    for (Table::Row row = 0; row < table.size(); ++row)
      rows.emplace_back(table.KeyAt(row), table.Read(row));
  }
  std::ranges::sort(rows);
  return rows;
}

// Where a variable's values are: at `offset` in each of `rows`, or else in the dense weights.
struct Place {
  const pb::Variable* variable;
  size_t offset;
  const SortedRows* rows;
};

}  // namespace

Inventory TakeInventory(const SavedModel& model) {
  Inventory inventory;
  std::map<std::string, Place> places;
  const auto locate = [&](const std::string& prefix, const auto& variables,
                          const SortedRows* rows) {
    size_t offset = 0;
    for (const pb::Variable& variable : variables) {
      places[prefix + variable.name()] = {&variable, offset, rows};
      offset += SizeOf(variable);
    }
  };
  std::vector<SortedRows> tables(model.layout().tables_size());
  for (int t = 0; t < model.layout().tables_size(); ++t) {
    tables[t] = SortRows(model, t);
    inventory.rows += std::ssize(tables[t]);
    locate(model.layout().tables(t).name() + "/", model.layout().tables(t).variables(), &tables[t]);
  }
  locate("", model.layout().dense(), nullptr);

  Sha256 hash;
  for (const auto& [name, place] : places) {
    const size_t size = SizeOf(*place.variable);
    Inventory::Variable& entry = inventory.variables.emplace_back(Inventory::Variable{
        name, {place.variable->shape().begin(), place.variable->shape().end()}});
    hash.Add(name.c_str(), name.size() + 1);
    if (place.rows == nullptr) {
      hash.Add(&model.dense()[place.offset], size * sizeof(float));
    } else {
      entry.rows = std::ssize(*place.rows);
      entry.shape.insert(entry.shape.begin(), *entry.rows);
      for (const auto& [key, values] : *place.rows) {
        hash.Add(&key, sizeof key);
        hash.Add(values + place.offset, size * sizeof(float));
      }
    }
    inventory.weights += entry.rows.value_or(1) * static_cast<int64_t>(size);
  }
  inventory.digest = hash.Hex();
  return inventory;
}

}  // namespace shoal
