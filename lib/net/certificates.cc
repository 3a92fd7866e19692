#include "lib/net/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/io/file_system.h"

namespace shoal {
namespace {

constexpr int kValidDays = 3650;

struct Free {
  void operator()(BIO* text) const { BIO_free(text); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(X509_EXTENSION* extension) const { X509_EXTENSION_free(extension); }
  void operator()(X509_STORE_CTX* context) const { X509_STORE_CTX_free(context); }
  void operator()(STACK_OF(X509) * chain) const { sk_X509_pop_free(chain, X509_free); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

struct Holder {
  Owned<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  Owned<X509> certificate{X509_new()};
};

// An authority is its own issuer.
void Certify(const Holder& holder, const std::string& name, const Holder& issuer,
             const std::vector<std::pair<int, std::string>>& extensions) {
  X509* certificate = holder.certificate.get();
  SHOAL_CHECK(holder.key && certificate != nullptr);
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), Unguessable() | 1);
  // Since yesterday, for a node whose clock is behind.
  X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(certificate), kValidDays, 0, nullptr);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate.get()));
  X509_set_pubkey(certificate, holder.key.get());
  for (const auto& [kind, value] : extensions) {
    const Owned<X509_EXTENSION> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()));
    SHOAL_CHECK(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  }
  SHOAL_CHECK(X509_sign(certificate, issuer.key.get(), EVP_sha256()) > 0);
}

template <typename Write>
std::string TextOf(Write write) {
  const Owned<BIO> out(BIO_new(BIO_s_mem()));
  SHOAL_CHECK(write(out.get()) == 1);
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(out.get(), &text);
  return {text, size};
}

Owned<BIO> Reading(const std::string& text) {
  return Owned<BIO>(BIO_new_mem_buf(text.c_str(), -1));
}

// Or else OpenSSL would ask at the terminal.
int NoPassword(char* /*password*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

absl::StatusOr<Owned<STACK_OF(X509)>> ParseChain(const char* file, const std::string& text) {
  Owned<STACK_OF(X509)> chain(sk_X509_new_null());
  const Owned<BIO> in = Reading(text);
  while (X509* next = PEM_read_bio_X509(in.get(), nullptr, NoPassword, nullptr))
    sk_X509_push(chain.get(), next);
  if (sk_X509_num(chain.get()) == 0) return Invalid("%s must hold a certificate, in PEM", file);
  return chain;
}

absl::Status Verify(STACK_OF(X509) * chain, STACK_OF(X509) * authorities, int purpose) {
  const Owned<X509_STORE_CTX> context(X509_STORE_CTX_new());
  SHOAL_CHECK(X509_STORE_CTX_init(context.get(), nullptr, sk_X509_value(chain, 0), chain) == 1);
  X509_STORE_CTX_set0_trusted_stack(context.get(), authorities);
  X509_STORE_CTX_set_purpose(context.get(), purpose);
  X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(context.get()), kTlsName, 0);
  if (X509_verify_cert(context.get()) == 1) return absl::OkStatus();
  return Invalid(
      "tls.crt cannot be used: %s; it must be in date, signed by ca.crt, for the DNS name %s, and "
      "for both servers and clients",
      X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get())), kTlsName);
}

absl::Status CheckKey(const std::string& key, STACK_OF(X509) * chain) {
  const Owned<EVP_PKEY> parsed(
      PEM_read_bio_PrivateKey(Reading(key).get(), nullptr, NoPassword, nullptr));
  if (parsed && X509_check_private_key(sk_X509_value(chain, 0), parsed.get()) == 1)
    return absl::OkStatus();
  return Invalid("tls.key must hold the private key of tls.crt, in PEM and with no password");
}

absl::StatusOr<std::optional<Certificates>> ReadFromEnvironment() {
  const std::string folder = EnvironmentValue(kTlsVariable);
  if (folder.empty()) return std::nullopt;
  Certificates certificates;
  for (const auto& [name, text] : kCertificateFiles) {
    absl::StatusOr<std::string> read = LocalFileSystem().ReadAll(JoinPath(folder, name));
    if (!read.ok()) {
      return Invalid("%s; %s must name a folder that holds ca.crt, tls.crt and tls.key",
                     read.status().message(), kTlsVariable);
    }
    certificates.*text = *std::move(read);
  }
  SHOAL_RETURN_IF_ERROR(
      Within(absl::StrFormat("%s=%s", kTlsVariable, folder), certificates.Check()));
  return certificates;
}

}  // namespace

Certificates Certificates::Make() {
  const Holder issuer;
  Certify(issuer, absl::StrFormat("shoal-authority-%016x", Unguessable()), issuer,
          {{NID_basic_constraints, "critical,CA:TRUE"}, {NID_key_usage, "critical,keyCertSign"}});
  const Holder job;
  Certify(job, kTlsName, issuer,
          {{NID_key_usage, "critical,digitalSignature"},
           {NID_ext_key_usage, "serverAuth,clientAuth"},
           {NID_subject_alt_name, std::string("DNS:") + kTlsName}});
  return {.authority =
              TextOf([&](BIO* out) { return PEM_write_bio_X509(out, issuer.certificate.get()); }),
          .certificate =
              TextOf([&](BIO* out) { return PEM_write_bio_X509(out, job.certificate.get()); }),
          .key = TextOf([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, job.key.get(), nullptr, nullptr, 0, nullptr,
                                            nullptr);
          })};
}

absl::StatusOr<Certificates> Certificates::ReadForServer(const std::string& folder) {
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  Certificates own;
  SHOAL_ASSIGN_OR_RETURN(own.certificate, LocalFileSystem().ReadAll(JoinPath(folder, "tls.crt")));
  SHOAL_ASSIGN_OR_RETURN(own.key, LocalFileSystem().ReadAll(JoinPath(folder, "tls.key")));
  SHOAL_ASSIGN_OR_RETURN(const auto chain, ParseChain("tls.crt", own.certificate));
  SHOAL_RETURN_IF_ERROR(CheckKey(own.key, chain.get()));
  return own;
}

absl::Status Certificates::Check() const {
  // What is left there would be taken for an error of this thread's next TLS connection.
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  SHOAL_ASSIGN_OR_RETURN(const auto authorities, ParseChain("ca.crt", authority));
  SHOAL_ASSIGN_OR_RETURN(const auto chain, ParseChain("tls.crt", certificate));
  SHOAL_RETURN_IF_ERROR(CheckKey(key, chain.get()));
  SHOAL_RETURN_IF_ERROR(Verify(chain.get(), authorities.get(), X509_PURPOSE_SSL_SERVER));
  return Verify(chain.get(), authorities.get(), X509_PURPOSE_SSL_CLIENT);
}

const absl::StatusOr<std::optional<Certificates>>& OwnCertificates() {
  // Never destroyed, since threads may still be connecting at exit.
  static const auto* own = new auto(ReadFromEnvironment());
  return *own;
}

}  // namespace shoal
