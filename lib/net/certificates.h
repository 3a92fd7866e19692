#pragma once

#include <array>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

// Mutual TLS between a job's processes, which all show the same certificate.
namespace shoal {

// Names the folder of a process's certificates. With it, all of the process's gRPC is mutual TLS.
inline constexpr const char* kTlsVariable = "SHOAL_TLS";

// What the certificate must be for, since processes come and go at any address.
inline constexpr const char* kTlsName = "shoal-job";

// In PEM.
struct Certificates {
  // A new authority, which has signed one certificate and whose key is forgotten.
  static Certificates Make();

  // For a server whose clients show none: the folder's tls.crt and tls.key, for any name.
  static absl::StatusOr<Certificates> ReadForServer(const std::string& folder);

  // Whether processes that have these would accept each other. An error names the file.
  absl::Status Check() const;

  std::string authority;
  std::string certificate;
  std::string key;
};

struct CertificateFile {
  const char* name;
  std::string Certificates::*text;
};

// In a folder or a Secret.
inline constexpr std::array<CertificateFile, 3> kCertificateFiles = {{
    {"ca.crt", &Certificates::authority},
    {"tls.crt", &Certificates::certificate},
    {"tls.key", &Certificates::key},
}};

// This process's, which are read and checked once. Nothing if kTlsVariable is unset or empty.
const absl::StatusOr<std::optional<Certificates>>& OwnCertificates();

}  // namespace shoal
