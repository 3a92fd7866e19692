// The loops that a job spends its time in, at the sizes of the reference workload.
#include <benchmark/benchmark.h>

#include <cmath>
#include <vector>

#include "bench/eigen_product.h"
#include "lib/core/random.h"
#include "lib/data/key_set.h"
#include "lib/model/isa.h"
#include "lib/store/table.h"

namespace shoal {
namespace {

constexpr size_t kBatch = 512;

using Multiply = void (*)(const Product&, float*);

// The three products of one layer: 0 is forward, 1 the inputs' gradient, 2 the weights' gradient.
void Layer(benchmark::State& state, Multiply multiply) {
  const size_t in = state.range(0);
  const size_t out = state.range(1);
  std::vector<float> x(kBatch * in, 0.5F);
  std::vector<float> w(in * out, 0.25F);
  std::vector<float> y(kBatch * out, 0.125F);
  const Product products[] = {
      {kBatch, out, in, {x.data(), in}, {w.data(), out}, y.data(), out},
      {kBatch, in, out, {y.data(), out}, {w.data(), out, true}, x.data(), in},
      {in, out, kBatch, {x.data(), in, true}, {y.data(), out}, w.data(), out}};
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

void FindRows(benchmark::State& state) {
  const uint64_t size = state.range(0);
  Table table(34);
  for (uint64_t i = 0; i < size; ++i) table.Insert(Mix(i));
  Random random(1);
  std::vector<Key> keys(64);
  std::vector<Table::Row> rows;
  while (state.KeepRunning()) {
    for (Key& key : keys) key = Mix(random.Below(size));
    table.Find(keys, rows);
  }
  state.SetItemsProcessed(state.iterations() * std::ssize(keys));
}

void RegisterAll() {
  const auto add_layers = [](const std::string& name, Multiply multiply) {
    benchmark::RegisterBenchmark(("Layer/" + name).c_str(), Layer, multiply)
        ->ArgsProduct({{429}, {256}, {0, 1, 2}})
        ->ArgsProduct({{256}, {128}, {0, 1, 2}});
  };
  for (const Isa& isa : AllIsas()) {
    if (isa.usable) add_layers(isa.name, isa.kernels->multiply);
  }
  add_layers("eigen", MultiplyWithEigen);
  benchmark::RegisterBenchmark("DistinctKeys", DistinctKeys);
  benchmark::RegisterBenchmark("FindRows", FindRows)->Arg(10'000)->Arg(2'000'000);
}

}  // namespace
}  // namespace shoal

int main(int argc, char** argv) {
  shoal::RegisterAll();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
