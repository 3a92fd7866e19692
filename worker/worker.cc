#include "worker/worker.h"

#include "lib/core/process.h"
#include "lib/io/file_system.h"
#include "lib/model/network.h"
#include "lib/train/trainer.h"

namespace shoal {

absl::Status RunWorker(const MemberOptions& options) {
  StopWatcher::HoldSignals();
  Trainer trainer(options, AnyFileSystem(), MakeNetwork);
  const StopWatcher watcher([&] { trainer.Leave(); });
  return trainer.Run();
}

}  // namespace shoal
