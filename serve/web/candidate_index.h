#pragma once

#include <atomic>
#include <memory>
#include <shared_mutex>
#include <span>
#include <vector>

#include "lib/base/mutex.h"
#include "lib/model/kernels/kernels.h"

namespace shoal {

// Finds the candidates whose vectors have the largest dot products with a query.
//
// A graph of nearest neighbours is quick to search and slow to change. So a candidate that is new,
// or has moved far from where the graph has it, is loose: every search compares it, until it has
// been linked. A search is therefore good at any time, and only gets faster as the graph catches
// up.
//
// One thread changes it, while any may search.
class CandidateIndex {
 public:
  // Up to so many values in all, comparing every candidate is as quick as the graph, and exact.
  static constexpr size_t kMostValuesWithoutGraph = 2 << 20;

  explicit CandidateIndex(const Kernels& kernels,
                          size_t most_values_without_graph = kMostValuesWithoutGraph);
  ~CandidateIndex();

  // Gives every candidate its present vector. There may be more of them than before. Those that are
  // `hidden` are never found.
  void Update(std::vector<float> vectors, size_t dim, std::vector<bool> hidden = {});
  // Links one loose candidate. False if there is none that is worth it.
  bool LinkNext();

  size_t CountLoose() const;

  // Best first, by the present vectors.
  std::vector<size_t> Search(std::span<const float> query, size_t count) const;

 private:
  class Graph;
  struct Vectors {
    size_t size() const { return values.size() / dim; }
    const float* Of(size_t candidate) const { return &values[candidate * dim]; }

    std::vector<float> values;
    size_t dim = 1;
    std::vector<bool> hidden;
    std::vector<uint32_t> loose;
    std::atomic<size_t> linked = 0;  // The first so many of those are no longer loose.
  };

  std::shared_ptr<Vectors> Current() const;
  std::unique_lock<std::shared_mutex> LockGraph();

  const Kernels& kernels_;
  const size_t most_values_without_graph_;
  mutable Mutex mutex_;
  std::shared_ptr<Vectors> vectors_ ABSL_GUARDED_BY(mutex_) = std::make_shared<Vectors>();
  // Searches that overlap would keep the writer out for ever, unless they had to pass this first.
  mutable Mutex turnstile_;
  mutable std::shared_mutex graph_mutex_;
  std::unique_ptr<Graph> graph_;
};

}  // namespace shoal
