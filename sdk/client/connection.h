#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sdk/client/session.h"
#include "shoal/client.h"

namespace shoal {

// What a Client and its Variables share.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  struct Registration {
    std::shared_ptr<const VariableSpec> spec;
    std::string scope;
    bool initialized_here = false;
  };
  struct Wanted {
    const std::string& variable;
    const std::optional<Ids>& ids;
    std::string slot;
  };

  static absl::StatusOr<std::shared_ptr<Connection>> Open(const Identity& identity,
                                                          std::shared_ptr<Lifetime> lifetime,
                                                          absl::Time deadline);
  Connection(const Identity& identity, std::shared_ptr<Lifetime> lifetime)
      : session_(identity, std::move(lifetime)) {}

  Session& session() { return session_; }
  absl::Status Reconnect();

  absl::Status Register(const std::shared_ptr<const VariableSpec>& spec);
  absl::Status Initialize(const VariableSpec& spec, bool afresh);
  const std::vector<Registration>& registrations() const { return registrations_; }

  // From the master.
  absl::StatusOr<const pb::VariableFacts*> Describe(const std::string& name);
  // Of a variable that is initialized. Its slots may be out of date.
  absl::StatusOr<const pb::VariableFacts*> Usable(const std::string& name);

  absl::StatusOr<Client::Pulled> Read(std::span<const Wanted> all);

  std::string& scope() { return scope_; }
  Gradients& gradients() { return gradients_[scope_]; }

 private:
  absl::Status Declare(const VariableSpec& spec);

  Session session_;
  std::map<std::string, pb::VariableFacts> facts_;
  std::vector<Registration> registrations_;
  std::string scope_;
  std::map<std::string, Gradients> gradients_;  // By scope.
};

}  // namespace shoal
