#include "shoal/hooks.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "sdk/client/connection.h"
#include "sdk/client/restore_together.h"

namespace shoal {
namespace {

class ConnectHook final : public Hook {
 public:
  ConnectHook(int priority, std::function<absl::Status(Client&)> on_connect)
      : priority_(priority), on_connect_(std::move(on_connect)) {}

  int priority() const override { return priority_; }
  absl::Status OnConnect(Client& client) override { return on_connect_(client); }

 private:
  int priority_;
  std::function<absl::Status(Client&)> on_connect_;
};

class Restorer final : public Hook {
 public:
  explicit Restorer(std::string checkpoint) : checkpoint_(std::move(checkpoint)) {}

  int priority() const override { return 1000; }

  absl::Status OnConnect(Client& client) override {
    if (!done_) SHOAL_RETURN_IF_ERROR(RestoreTogether(client, checkpoint_, Latecomer::kGoesOn));
    done_ = true;
    return absl::OkStatus();
  }

 private:
  const std::string checkpoint_;
  bool done_ = false;
};

class Logger final : public Hook {
 public:
  Logger(Names values, std::string format, int64_t every,
         std::function<void(const std::string&)> print)
      : values_(std::move(values)),
        format_(std::move(format)),
        every_(every),
        print_(std::move(print)) {}

  absl::Status OnConnect(Client& /*client*/) override {
    return every_ > 0 ? absl::OkStatus()
                      : Invalid("a logger's interval must be at least 1, but is %d", every_);
  }

  absl::StatusOr<Names> BeforeStep(Client& /*client*/) override {
    return (steps_ + 1) % every_ == 0 ? values_ : Names();
  }

  absl::Status AfterStep(Client& /*client*/, const Values& fetched) override {
    if (++steps_ % every_ != 0) return absl::OkStatus();
    std::vector<std::pair<std::string, std::string>> fields;
    for (const std::string& name : values_)
      fields.emplace_back(absl::StrCat("{", fields.size(), "}"), fetched.at(name).ToString());
    const std::string line = absl::StrReplaceAll(format_, fields);
    print_ ? print_(line) : Log(Severity::kInfo, line);
    return absl::OkStatus();
  }

 private:
  const Names values_;
  const std::string format_;
  const int64_t every_;
  const std::function<void(const std::string&)> print_;
  int64_t steps_ = 0;
};

class FinishRate final : public Hook {
 public:
  explicit FinishRate(int percent) : percent_(percent) {}

  absl::Status OnConnect(Client& /*client*/) override {
    return 0 < percent_ && percent_ <= 100
               ? absl::OkStatus()
               : Invalid("the finish rate must be from 1 to 100, but is %d", percent_);
  }

  absl::StatusOr<Names> BeforeStep(Client& client) override {
    SHOAL_RETURN_IF_ERROR(client.Refresh());
    if (client.finished_workers() >= WorkersToFinish(percent_, client.workers()))
      return EndOfData();
    return Names();
  }

  absl::Status End(Client& client) override {
    SHOAL_RETURN_IF_ERROR(client.Finish());
    return client.worker_index() == 0 ? client.AwaitFinished(percent_) : absl::OkStatus();
  }

 private:
  const int percent_;
};

class Checkpointer final : public Hook {
 public:
  explicit Checkpointer(CheckpointInterval every) : every_(every) {}

  int priority() const override { return 3000; }

  absl::Status OnConnect(Client& client) override {
    if (every_.versions && every_.time)
      return Invalid(
          "a checkpoint interval is in versions or in time, but this has %d versions and %g "
          "seconds",
          *every_.versions, every_.time->count());
    if (every_.versions.value_or(1) < 1)
      return Invalid("a checkpoint interval must be at least 1 version, but is %d",
                     *every_.versions);
    Restart(client);
    return absl::OkStatus();
  }

  absl::Status AfterStep(Client& client, const Values& /*fetched*/) override {
    const bool is_due = (every_.versions && client.version() - version_ >= *every_.versions) ||
                        (every_.time && Now() - time_ >= absl::Seconds(every_.time->count()));
    return is_due ? End(client) : absl::OkStatus();
  }

  absl::Status End(Client& client) override {
    if (client.worker_index() == 0) SHOAL_RETURN_IF_ERROR(client.Save());
    Restart(client);
    return absl::OkStatus();
  }

 private:
  void Restart(const Client& client) {
    version_ = client.version();
    time_ = Now();
  }

  const CheckpointInterval every_;
  int64_t version_ = 0;
  absl::Time time_;
};

}  // namespace

std::shared_ptr<Hook> RestoreHook(std::string checkpoint) {
  return std::make_shared<Restorer>(std::move(checkpoint));
}

std::shared_ptr<Hook> InitializeHook() {
  return std::make_shared<ConnectHook>(1001, [](Client& client) {
    if (client.worker_index() != 0) return absl::OkStatus();
    for (const Variable& variable : client.variables())
      SHOAL_RETURN_IF_ERROR(variable.Initialize());
    return absl::OkStatus();
  });
}

std::shared_ptr<Hook> AwaitInitializedHook() {
  return std::make_shared<ConnectHook>(1002, [](Client& client) -> absl::Status {
    for (const Variable& variable : client.variables()) {
      while (true) {
        SHOAL_ASSIGN_OR_RETURN(const bool is_initialized, variable.IsInitialized());
        if (is_initialized) break;
        SHOAL_RETURN_IF_ERROR(client.connection().session().PauseBeforeRetry());
      }
    }
    return absl::OkStatus();
  });
}

std::shared_ptr<Hook> LoggerHook(Names values, std::string format, int64_t every,
                                 std::function<void(const std::string&)> print) {
  return std::make_shared<Logger>(std::move(values), std::move(format), every, std::move(print));
}

std::shared_ptr<Hook> FinishRateHook(int percent) { return std::make_shared<FinishRate>(percent); }

std::shared_ptr<Hook> CheckpointHook(CheckpointInterval every) {
  return std::make_shared<Checkpointer>(every);
}

}  // namespace shoal
