#include "serve/inventory.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "absl/strings/escaping.h"
#include "lib/base/status.h"
#include "serve/saved_variable.h"
#include "serve/sorted_rows.h"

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

void AddName(const std::string& name, Sha256& hash) { hash.Add(name.c_str(), name.size() + 1); }

void AddWeights(const SavedModel& model, Sha256& hash, Inventory& inventory) {
  std::vector<SortedRows<Key>> tables(model.layout().tables_size());
  for (int t = 0; t < model.layout().tables_size(); ++t) {
    tables[t] = SortRows<Key>(model, t);
    inventory.rows += std::ssize(tables[t]);
  }
  for (const auto& [name, place] : PlacesOf(model.layout())) {
    const size_t size = SizeOf(*place.variable);
    Inventory::Variable& entry = inventory.variables.emplace_back(Inventory::Variable{
        name, {place.variable->shape().begin(), place.variable->shape().end()}});
    AddName(name, hash);
    if (place.table < 0) {
      hash.Add(&model.dense()[place.offset], size * sizeof(float));
    } else {
      entry.rows = std::ssize(tables[place.table]);
      entry.shape.insert(entry.shape.begin(), *entry.rows);
      for (const auto& [key, values] : tables[place.table]) {
        hash.Add(&key, sizeof key);
        hash.Add(values + place.offset, size * sizeof(float));
      }
    }
    inventory.weights += entry.rows.value_or(1) * static_cast<int64_t>(size);
  }
}

void AddVariables(const SavedModel& model, Sha256& hash, Inventory& inventory) {
  for (const auto& [name, facts] : VariablesOf(model)) {
    const auto [keys, values] = Gather(model, facts);
    Inventory::Variable& entry = inventory.variables.emplace_back(
        Inventory::Variable{name, values.shape(), std::nullopt, values.type()});
    if (facts.spec().kind() != pb::VariableSpec::INDEXED) entry.rows = std::ssize(keys);
    AddName(name, hash);
    hash.Add(keys.data(), keys.size() * sizeof(Id));
    hash.Add(values.bytes().data(), values.bytes().size());
    inventory.rows += std::ssize(keys);
    inventory.weights += static_cast<int64_t>(values.size());
  }
}

}  // namespace

Inventory TakeInventory(const SavedModel& model) {
  Inventory inventory;
  Sha256 hash;
  AddWeights(model, hash, inventory);
  AddVariables(model, hash, inventory);
  inventory.digest = hash.Hex();
  return inventory;
}

}  // namespace shoal
