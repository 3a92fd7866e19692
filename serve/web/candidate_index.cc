#include "serve/web/candidate_index.h"

// To prefetch, hnswlib reads one link past the end of a list. That stays within what malloc has set
// aside and is never followed, but AddressSanitizer would stop at it.
#ifdef __SANITIZE_ADDRESS__
#define NO_MANUAL_VECTORIZATION
#endif
#include <hnswlib/hnswlib.h>

#include <algorithm>
#include <queue>

#include "absl/container/flat_hash_set.h"

namespace shoal {

// hnswlib's graph, with the kernels of this machine's instruction set for its distances.
class CandidateIndex::Graph final : private hnswlib::SpaceInterface<float> {
 public:
  Graph(const Kernels& kernels, size_t dim, size_t room)
      : kernels_(kernels), dim_(dim), graph_(this, room, kLinks, kBreadthToLink) {}

  void Reserve(size_t room) {
    if (room > graph_.max_elements_) graph_.resizeIndex(room + room / 4);
  }

  // Candidates are first linked in the order of their numbers, so those are the graph's own.
  bool HasNear(size_t candidate, const float* vector) const {
    constexpr float kFarthestMove = 0.1F;  // As a share of its length.
    if (candidate >= graph_.cur_element_count) return false;
    const auto* old = reinterpret_cast<const float*>(graph_.getDataByInternalId(candidate));
    const float length = kernels_.dot(vector, vector, dim_);
    return length - 2 * kernels_.dot(vector, old, dim_) + kernels_.dot(old, old, dim_) <=
           kFarthestMove * kFarthestMove * length;
  }

  void Link(size_t candidate, const float* vector) { graph_.addPoint(vector, candidate); }

  template <typename Visit>
  void Search(const float* query, size_t count, Visit visit) const {
    for (auto found = graph_.searchKnn(query, kBreadthToSearch + count); !found.empty();
         found.pop())
      visit(found.top().second);
  }

 private:
  static constexpr size_t kLinks = 16;
  static constexpr size_t kBreadthToLink = 100;
  // A query is not like the candidates, so it needs a far wider search than they do.
  static constexpr size_t kBreadthToSearch = 400;

  size_t get_data_size() override { return dim_ * sizeof(float); }
  void* get_dist_func_param() override { return this; }
  hnswlib::DISTFUNC<float> get_dist_func() override {
    return [](const void* a, const void* b, const void* own) {
      const Graph& graph = *static_cast<const Graph*>(own);
      return -graph.kernels_.dot(static_cast<const float*>(a), static_cast<const float*>(b),
                                 graph.dim_);
    };
  }

  const Kernels& kernels_;
  const size_t dim_;
  hnswlib::HierarchicalNSW<float> graph_;
};

CandidateIndex::CandidateIndex(const Kernels& kernels, size_t most_values_without_graph)
    : kernels_(kernels), most_values_without_graph_(most_values_without_graph) {}

CandidateIndex::~CandidateIndex() = default;

std::shared_ptr<CandidateIndex::Vectors> CandidateIndex::Current() const {
  const MutexLock lock(mutex_);
  return vectors_;
}

std::unique_lock<std::shared_mutex> CandidateIndex::LockGraph() {
  const MutexLock turn(turnstile_);
  return std::unique_lock(graph_mutex_);
}

void CandidateIndex::Update(std::vector<float> vectors, size_t dim, std::vector<bool> hidden) {
  auto next = std::make_shared<Vectors>();
  next->values = std::move(vectors);
  next->dim = dim;
  next->hidden = std::move(hidden);
  next->hidden.resize(next->size());
  if (next->values.size() > most_values_without_graph_) {
    const auto lock = LockGraph();
    if (!graph_) graph_ = std::make_unique<Graph>(kernels_, dim, next->size());
    graph_->Reserve(next->size());
  }
  for (size_t candidate = 0; candidate < next->size(); ++candidate) {
    if (!graph_ || !graph_->HasNear(candidate, next->Of(candidate)))
      next->loose.push_back(candidate);
  }
  const MutexLock lock(mutex_);
  vectors_.swap(next);
}

bool CandidateIndex::LinkNext() {
  const std::shared_ptr<Vectors> vectors = Current();
  if (!graph_ || vectors->linked == vectors->loose.size()) return false;
  const size_t candidate = vectors->loose[vectors->linked];
  const auto lock = LockGraph();
  graph_->Link(candidate, vectors->Of(candidate));
  ++vectors->linked;
  return true;
}

size_t CandidateIndex::CountLoose() const {
  const std::shared_ptr<const Vectors> vectors = Current();
  return vectors->values.size() > most_values_without_graph_
             ? vectors->loose.size() - vectors->linked
             : 0;
}

std::vector<size_t> CandidateIndex::Search(std::span<const float> query, size_t count) const {
  const std::shared_ptr<const Vectors> vectors = Current();
  // The worst is on top. Of two with one score, the earlier candidate is the better.
  std::priority_queue<std::pair<float, size_t>> best;
  absl::flat_hash_set<size_t> met;
  const auto compare = [&](size_t candidate) {
    if (candidate >= vectors->size() || vectors->hidden[candidate]) return;
    const std::pair one(-kernels_.dot(query.data(), vectors->Of(candidate), vectors->dim),
                        candidate);
    if ((best.size() == count && one >= best.top()) || !met.insert(candidate).second) return;
    best.push(one);
    if (best.size() > count) best.pop();
  };
  // The loose ones come first, since one that is linked meanwhile is then found in the graph.
  std::ranges::for_each(std::span(vectors->loose).subspan(vectors->linked), compare);
  {
    { const MutexLock turn(turnstile_); }
    const std::shared_lock lock(graph_mutex_);
    if (graph_) graph_->Search(query.data(), count, compare);
  }
  std::vector<size_t> found(best.size());
  for (; !best.empty(); best.pop()) found[best.size() - 1] = best.top().second;
  return found;
}

}  // namespace shoal
