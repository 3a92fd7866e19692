#include "lib/member/link_state.h"

#include <utility>

namespace shoal {

LinkState::Verdict LinkState::Receive(pb::Orders& orders) {
  if (header_.job_id() != 0 && orders.job_id() != header_.job_id()) return Verdict::kForeign;
  if (std::pair(orders.incarnation(), orders.sequence()) <=
      std::pair(header_.incarnation(), last_sequence_)) {
    return Verdict::kIgnore;
  }
  header_.set_job_id(orders.job_id());
  header_.set_incarnation(orders.incarnation());
  last_sequence_ = orders.sequence();
  if (orders.setup().revision() == header_.setup_revision()) orders.clear_setup();
  if (orders.has_setup()) header_.set_setup_revision(orders.setup().revision());
  return Verdict::kObey;
}

pb::Report LinkState::NextReport() {
  header_.set_sequence(header_.sequence() + 1);
  return header_;
}

}  // namespace shoal
