#include "shoal/tape.h"

#include <cmath>
#include <set>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "sdk/client/conversions.h"

namespace shoal {
namespace {

constexpr int kMostAttempts = 64;

absl::Status CheckBags(const Bags& bags) {
  if (!bags.weights.empty() && bags.weights.size() != bags.keys.size())
    return Invalid("the bags have %d weights for %d keys", bags.weights.size(), bags.keys.size());
  int64_t last = 0;
  for (const int64_t end : bags.ends) {
    if (end < last) return Invalid("a bag ends at %d, before it begins at %d", end, last);
    last = end;
  }
  if (last == std::ssize(bags.keys)) return absl::OkStatus();
  return Invalid("the last bag ends at %d, but there are %d keys", last, bags.keys.size());
}

size_t WidthOf(const Shape& shape) { return Tensor(Type::kInt8, WithRows(shape, 1)).size(); }

}  // namespace

absl::StatusOr<std::vector<Tensor>> Tape::Pull(std::span<const Client::Rows> wanted) {
  SHOAL_ASSIGN_OR_RETURN(Client::Pulled pulled, client_.Pull(wanted));
  version_ = std::min(pulled.version, version_.value_or(pulled.version));
  return std::move(pulled.values);
}

absl::StatusOr<Tensor> Tape::Read(const Client::Rows& rows) {
  SHOAL_ASSIGN_OR_RETURN(std::vector<Tensor> values, Pull(std::span(&rows, 1)));
  return std::move(values[0]);
}

absl::StatusOr<Tensor> Tape::Pull(const Variable& variable) { return Read({variable.name()}); }

absl::StatusOr<Tensor> Tape::LookUp(const Variable& variable, const Ids& ids) {
  std::vector<Use> uses;
  uses.reserve(ids.size());
  for (const Id id : ids) uses.push_back({id, uses.size(), 1});
  return Combine(variable, ids.size(), std::move(uses));
}

absl::StatusOr<Tensor> Tape::LookUp(const Variable& variable, const Bags& bags, Combiner combiner) {
  SHOAL_RETURN_IF_ERROR(CheckBags(bags));
  std::vector<Use> uses;
  for (size_t bag = 0; bag < bags.ends.size(); ++bag) {
    const auto count = static_cast<double>(bags.ends[bag] - std::ssize(uses));
    const double divisor = combiner == Combiner::kMean    ? count
                           : combiner == Combiner::kSqrtN ? std::sqrt(count)
                                                          : 1;
    for (size_t key = uses.size(); std::cmp_less(key, bags.ends[bag]); ++key)
      uses.push_back(
          {bags.keys[key], bag, (bags.weights.empty() ? 1 : bags.weights[key]) / divisor});
  }
  return Combine(variable, bags.ends.size(), std::move(uses));
}

absl::StatusOr<Tensor> Tape::Combine(const Variable& variable, size_t samples,
                                     std::vector<Use> uses) {
  const VariableSpec& spec = variable.spec();
  if (!IsFloat(spec.type))
    return Invalid("a look-up needs floats, but %s is %s", Quoted(spec.name), NameOf(spec.type));
  const size_t width = WidthOf(spec.shape);
  std::map<Id, std::vector<double>>& rows = rows_[spec.name];
  std::set<Id> missing;
  for (const Use& use : uses) {
    if (!rows.contains(use.key)) missing.insert(use.key);
  }
  if (!missing.empty()) {
    SHOAL_ASSIGN_OR_RETURN(const Tensor pulled,
                           Read({spec.name, Ids(missing.begin(), missing.end())}));
    const std::vector<double> values = pulled.ToDoubles();
    const double* row = values.data();
    for (const Id key : missing) {
      rows[key].assign(row, row + width);
      row += width;
    }
  }
  std::vector<double> sums(samples * width);
  for (const Use& use : uses) {
    const std::vector<double>& row = rows.at(use.key);
    for (size_t i = 0; i < width; ++i) sums[use.sample * width + i] += use.weight * row[i];
  }
  look_ups_.push_back({spec.name, spec.type, WithRows(spec.shape, samples), std::move(uses)});
  return Tensor::From(spec.type, look_ups_.back().shape, sums);
}

absl::Status Tape::Backward(std::span<const Tensor> of_look_ups, Gradients& gradients) const {
  if (of_look_ups.size() != look_ups_.size())
    return Invalid("there must be a gradient for each look-up, but there are %s for %s",
                   Counted(std::ssize(of_look_ups), "gradient"),
                   Counted(std::ssize(look_ups_), "look-up"));
  struct Gathered {
    const LookedUp* first;
    Ids keys;
    std::vector<double> rows;
  };
  std::vector<Gathered> all;
  for (size_t i = 0; i < look_ups_.size(); ++i) {
    const LookedUp& look_up = look_ups_[i];
    SHOAL_RETURN_IF_ERROR(CheckTensor(
        absl::StrFormat("the gradient of look-up %d, in %s", i, Quoted(look_up.variable)),
        of_look_ups[i], look_up.type, look_up.shape));
    const auto known = std::ranges::find(all, look_up.variable,
                                         [](const Gathered& one) { return one.first->variable; });
    Gathered& gathered = known != all.end() ? *known : all.emplace_back(Gathered{&look_up});
    const std::vector<double> upstream = of_look_ups[i].ToDoubles();
    const size_t width = WidthOf(look_up.shape);
    for (const Use& use : look_up.uses) {
      gathered.keys.push_back(use.key);
      for (size_t at = 0; at < width; ++at)
        gathered.rows.push_back(use.weight * upstream[use.sample * width + at]);
    }
  }
  for (const auto& [first, keys, rows] : all)
    gradients.Add(first->variable, keys,
                  Tensor::From(first->type, WithRows(first->shape, keys.size()), rows));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Minimize(Client& client, const Optimizer& optimizer,
                                 const std::function<absl::StatusOr<Gradients>(Tape&)>& compute) {
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    Tape tape(client);
    SHOAL_ASSIGN_OR_RETURN(const Gradients gradients, compute(tape));
    SHOAL_ASSIGN_OR_RETURN(const Client::Verdict verdict,
                           client.Report(gradients, optimizer, tape.version()));
    if (verdict.accepted) return verdict.version;
  }
  return Error(absl::StatusCode::kResourceExhausted,
               "the gradients were too old %d times in a row; raise spec.training.batchesPerStep "
               "or maxStaleness",
               kMostAttempts);
}

}  // namespace shoal
