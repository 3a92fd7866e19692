#include "worker/shared_catalog.h"

#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/checkpoint/output.h"
#include "lib/model/settings.h"

namespace shoal {

absl::StatusOr<std::shared_ptr<const Catalog>> SharedCatalog(FileSystem& files,
                                                             const pb::Setup& setup) {
  if (!setup.has_catalog()) return nullptr;
  static Mutex mutex;
  static std::weak_ptr<const Catalog> last;
  static uint64_t last_checksum = 0;
  const MutexLock lock(mutex);
  std::shared_ptr<const Catalog> catalog = last.lock();
  if (catalog && last_checksum == setup.catalog().checksum()) return catalog;
  absl::StatusOr<Catalog> read =
      Output(files, setup.spec().output())
          .ReadCatalog(setup.catalog(), SettingsOf(setup.spec(), setup.blueprint().statistics()));
  if (absl::IsDataLoss(read.status())) {
    return Error(absl::StatusCode::kDataLoss, "%s; run the job again to make it anew",
                 read.status().message());
  }
  SHOAL_RETURN_IF_ERROR(read.status());
  last = catalog = std::make_shared<Catalog>(*std::move(read));
  last_checksum = setup.catalog().checksum();
  return catalog;
}

}  // namespace shoal
