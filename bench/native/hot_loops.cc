// The loops that a job spends its time in, at the sizes of the reference workload.
#include <benchmark/benchmark.h>

#include <cmath>
#include <utility>
#include <vector>

#include "bench/native/eigen_product.h"
#include "lib/base/key_set.h"
#include "lib/base/random.h"
#include "lib/model/isa.h"
#include "lib/rows/table.h"

namespace shoal {
namespace {

constexpr size_t kBatch = 512;

using Multiply = void (*)(const Product&, float*);

// The three products of one layer: 0 is forward, 1 the inputs' gradient, 2 the weights' gradient.
// The fourth argument is the percentage of its ReLUs that are on.
void Layer(benchmark::State& state, Multiply multiply) {
  const size_t in = state.range(0);
  const size_t out = state.range(1);
  std::vector<float> x(kBatch * in, 0.5F);
  std::vector<float> w(in * out, 0.25F);
  std::vector<float> y(kBatch * out, 0.125F);
  Random random(1);
  for (float& value : y) value = std::cmp_less(random.Below(100), state.range(3)) ? value : 0;
  Product products[] = {{kBatch, out, in, {x.data(), in}, {w.data(), out}, y.data(), out},
                        {kBatch, in, out, {y.data(), out}, {w.data(), out, true}, x.data(), in},
                        {in, out, kBatch, {x.data(), in, true}, {y.data(), out}, w.data(), out}};
  products[1].sparse = Product::Sparse::kA;
  products[2].sparse = Product::Sparse::kB;
  const Product& product = products[state.range(2)];
  std::vector<float> scratch(ProductScratch(product));
  while (state.KeepRunning()) multiply(product, scratch.data());
  state.counters["FLOP"] = {2.0 * kBatch * static_cast<double>(in * out),
                            benchmark::Counter::kIsIterationInvariantRate};
}

// Few keys are common and most are rare.
std::vector<Key> SkewedKeys(Random& random, size_t count) {
  std::vector<Key> keys(count);
  for (Key& key : keys) key = Mix(static_cast<uint64_t>(std::exp(16 * random.Uniform())));
  return keys;
}

void DistinctKeys(benchmark::State& state) {
  Random random(1);
  const std::vector<Key> uses = SkewedKeys(random, 26 * kBatch);
  KeySet set;
  while (state.KeepRunning()) set.Build(uses, 64);
  state.SetItemsProcessed(state.iterations() * std::ssize(uses));
}

// FM's whole arithmetic.
void GatherAndScatter(benchmark::State& state) {
  constexpr size_t kDim = 16;
  Random random(1);
  KeySet set;
  set.Build(SkewedKeys(random, 26 * kBatch), 64);
  const std::vector<float> rows(set.keys().size() * (kDim + 1), 0.01F);
  std::vector<float> gradients(rows.size());
  std::vector<float> sums(kBatch * kDim);
  std::vector<float> scores(kBatch);
  const Lookups lookups{kBatch, 26, kDim, 1, set.positions().data(), rows.data(), sums.data()};
  const Kernels& kernels = *ChooseIsa().value().kernels;
  while (state.KeepRunning()) {
    kernels.gather(lookups, scores.data());
    kernels.scatter(lookups, scores.data(), gradients.data());
  }
  state.SetItemsProcessed(state.iterations() * std::ssize(set.positions()));
}

void FindRows(benchmark::State& state) {
  const uint64_t size = state.range(0);
  Table table(34);
  for (uint64_t i = 0; i < size; ++i) table.Insert(Mix(i));
  Random random(1);
  std::vector<Key> keys(64);
  while (state.KeepRunning()) {
    for (Key& key : keys) key = Mix(random.Below(size));
    table.FindEach(keys,
                   [](size_t /*position*/, Table::Row row) { benchmark::DoNotOptimize(row); });
  }
  state.SetItemsProcessed(state.iterations() * std::ssize(keys));
}

void RegisterAll() {
  const auto add_layers = [](const std::string& name, Multiply multiply) {
    benchmark::RegisterBenchmark(("Layer/" + name).c_str(), Layer, multiply)
        ->ArgsProduct({{429}, {256}, {0, 1, 2}, {100}})
        ->ArgsProduct({{256}, {128}, {0, 1, 2}, {100}})
        ->ArgsProduct({{429}, {256}, {1, 2}, {5, 20}});
  };
  for (const Isa& isa : AllIsas()) {
    if (isa.usable) add_layers(isa.name, isa.kernels->multiply);
  }
  add_layers("eigen", MultiplyWithEigen);
  benchmark::RegisterBenchmark("DistinctKeys", DistinctKeys);
  benchmark::RegisterBenchmark("GatherAndScatter", GatherAndScatter);
  benchmark::RegisterBenchmark("FindRows", FindRows)->Arg(10'000)->Arg(2'000'000);
}

}  // namespace
}  // namespace shoal

int main(int argc, char** argv) {
  shoal::RegisterAll();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
