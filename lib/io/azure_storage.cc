#include <arrow/filesystem/azurefs.h>

#include "absl/strings/str_split.h"
#include "lib/io/object_store.h"

namespace shoal {
namespace {

// A connection string's settings, or else the same from the variables of Azure's command line.
std::map<std::string, std::string> AzureSettings() {
  const std::string connection = FirstSet({"AZURE_STORAGE_CONNECTION_STRING"});
  if (connection.empty()) {
    return {{"AccountName", FirstSet({"AZURE_STORAGE_ACCOUNT"})},
            {"AccountKey", FirstSet({"AZURE_STORAGE_KEY"})},
            {"SharedAccessSignature", FirstSet({"AZURE_STORAGE_SAS_TOKEN"})}};
  }
  std::map<std::string, std::string> settings;
  for (const absl::string_view setting : absl::StrSplit(connection, ';')) {
    settings.insert(
        std::pair<std::string, std::string>(absl::StrSplit(setting, absl::MaxSplits('=', 1))));
  }
  return settings;
}

// The account is the first label of the host, or at an emulator the path.
void SetAzureEndpoint(const std::string& url, arrow::fs::AzureOptions& options) {
  const std::vector<std::string> steps = absl::StrSplit(url, '/', absl::SkipEmpty());
  if (steps.size() < 2) return;
  const std::string& host = steps[1];
  const size_t dot = std::min(host.find('.'), host.size());
  options.account_name = steps.size() > 2 ? steps[2] : host.substr(0, dot);
  options.blob_storage_authority = steps.size() > 2 ? host : host.substr(dot);
  options.dfs_storage_authority = options.blob_storage_authority;
  if (options.dfs_storage_authority.starts_with(".blob."))
    options.dfs_storage_authority.replace(1, 4, "dfs");
  options.blob_storage_scheme = options.dfs_storage_scheme = steps[0] == "http:" ? "http" : "https";
}

class AzureStorage final : public ObjectStore {
  // `bucket` is CONTAINER, or CONTAINER@ACCOUNT.dfs.core.windows.net.
  arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> Connect(
      const std::string& bucket) override {
    std::map<std::string, std::string> settings = AzureSettings();
    arrow::fs::AzureOptions options;
    options.account_name = settings["AccountName"];
    if (settings.contains("EndpointSuffix")) {
      SetAzureEndpoint("https://" + options.account_name + ".blob." + settings["EndpointSuffix"],
                       options);
    }
    SetAzureEndpoint(settings["BlobEndpoint"], options);
    if (const size_t at = bucket.find('@'); at != std::string::npos) {
      const std::string named = bucket.substr(at + 1, bucket.find('.', at) - at - 1);
      if (!options.account_name.empty() && named != options.account_name) {
        return arrow::Status::Invalid("the AZURE_STORAGE_ variables are for another account, ",
                                      options.account_name, "; change or unset them");
      }
      options.account_name = named;
    }
    if (options.account_name.empty()) {
      return arrow::Status::Invalid(
          "no account is named; set AZURE_STORAGE_ACCOUNT, or write "
          "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH");
    }
    if (const std::string& key = settings["AccountKey"]; !key.empty()) {
      ARROW_RETURN_NOT_OK(options.ConfigureAccountKeyCredential(key));
    } else if (const std::string& token = settings["SharedAccessSignature"]; !token.empty()) {
      ARROW_RETURN_NOT_OK(
          options.ConfigureSASCredential(token.starts_with('?') ? token : "?" + token));
    }
    return arrow::fs::AzureFileSystem::Make(options);
  }
};

}  // namespace

FileSystem& AzureFileSystem() {
  static AzureStorage& storage = *new AzureStorage;  // Other threads may use it during the exit.
  return storage;
}

}  // namespace shoal
