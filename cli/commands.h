#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

// The subcommands. Each struct is a command's arguments, and Execute() carries it out.
namespace shoal::cli {

enum class Exit { kDone = 0, kFailed = 1, kBadUsage = 2, kInterrupted = 130 };

// Prints the error, if it is one.
Exit Finish(const absl::Status& status, Exit if_error = Exit::kFailed);

// To standard output. Fails if that is closed or full.
absl::Status Print(const std::string& text);

struct Run {
  Exit Execute() const;

  std::string manifest;
  std::string output;
  std::vector<std::string> overrides;
  std::string listen = "127.0.0.1:0";
  bool json = false;
};

struct Init {
  Exit Execute() const;

  std::vector<std::string> entries;
  std::string label;
  std::string task;
  std::string model;
  std::vector<std::string> use;
  std::vector<std::string> ignore;
  std::vector<std::string> columns;
  std::string format;
  std::string separator;
  std::string decimal_mark;
  std::string encoding;
};

struct Validate {
  Exit Execute() const;

  std::string manifest;
  bool no_data = false;
};

struct Status {
  Exit Execute() const;

  std::string run;
  bool json = false;
  bool watch = false;
};

struct Scale {
  Exit Execute() const;

  std::string run;
  std::optional<int> workers;
  std::optional<int> ps;
  std::optional<int> copies;
};

struct Rollback {
  Exit Execute() const;

  std::string run;
  std::string to;
  bool skip = false;
  std::string skip_until;
};

struct ModelChoice {
  std::string run;
  std::string checkpoint;
};

struct Predict {
  Exit Execute() const;

  ModelChoice model;
  std::vector<std::string> files;
  std::string encoding;
  std::vector<std::string> keep;
  std::string format;
  std::string to;
};

// What `evaluate` and `explain` share. The last three replace spec.evaluation's, if they are given.
struct Measurement {
  ModelChoice model;
  std::vector<std::string> files;
  std::string encoding;
  bool json = false;
  std::string group_by;
  std::vector<std::string> segments;
  std::vector<int> k;
};

struct Evaluate : Measurement {
  Exit Execute() const;
};

struct Explain : Measurement {
  Exit Execute() const;

  size_t records = 100'000;
};

struct Inspect {
  Exit Execute() const;

  ModelChoice model;
  bool json = false;
};

struct Export {
  Exit Execute() const;

  ModelChoice model;
  std::string folder;
  std::string format = "safetensors";
  int bits = 32;
  std::vector<std::string> id_files;
};

struct Serve {
  Exit Execute() const;

  ModelChoice model;
  std::string listen = "127.0.0.1:8080";
  bool follow = false;
  int threads = 0;
  double linger = 0.2;
  bool requires_token = false;
  std::string tls;
  std::string name;
};

struct Generate {
  Exit Execute() const;

  std::string folder;
  std::string kind = "clicks";
  int64_t rows = 1'000'000;
  uint64_t seed = 0;
};

struct Master {
  Exit Execute() const;

  std::string manifest;
  std::string listen = "127.0.0.1:8080";
  std::string rpc = "127.0.0.1:8081";
  int restarts = 0;
  bool quiet_failure = false;
};

struct Member {
  std::string name;
  std::string master;
  std::string uid;
  int threads = 0;
};

struct Ps : Member {
  Exit Execute() const;

  std::string listen = "127.0.0.1:0";
};

struct Worker : Member {
  Exit Execute() const;

  bool torch = false;
};

struct Operator {
  Exit Execute() const;

  std::string image;
  std::vector<std::string> namespaces;
  std::string listen = "127.0.0.1:8080";
  std::string api_server;
  std::string credentials = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::string lease = "shoal-operator";
};

}  // namespace shoal::cli
