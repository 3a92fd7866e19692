#include "operator/local/tls_folder.h"

#include <cstdlib>
#include <filesystem>

#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/io/file_system.h"
#include "lib/net/certificates.h"

namespace shoal {

TlsFolder::~TlsFolder() {
  std::error_code unused;
  if (!path_.empty()) std::filesystem::remove_all(path_, unused);
}

absl::Status TlsFolder::Create() {
  const std::string chosen = EnvironmentValue("TMPDIR");
  const std::string parent = chosen.starts_with('/') ? chosen : "/tmp";
  std::string path = JoinPath(parent, "shoal-tls-XXXXXX");
  if (mkdtemp(path.data()) == nullptr)
    return SystemError("make a folder for the job's certificates in " + parent);
  path_ = path;
  const Certificates certificates = Certificates::Make();
  for (const auto& [name, text] : kCertificateFiles)
    SHOAL_RETURN_IF_ERROR(LocalFileSystem().Replace(JoinPath(path_, name), certificates.*text));
  return absl::OkStatus();
}

}  // namespace shoal
