#include "lib/base/status.h"
#include "lib/data/formats/formats.h"

namespace shoal {

OpenedReader OpenWithArrow(FileReader& /*file*/, const ReadRequest& request,
                           pb::DataSpec::Format /*format*/) {
  return Invalid(
      "%s: this Shoal was built without Apache Arrow, which Parquet, Feather and ORC need; use "
      "`make build`",
      request.path);
}

}  // namespace shoal
