#include "shoal/reader.h"

#include <cstring>

#include "lib/base/status.h"

namespace shoal {
namespace {

using Length = uint32_t;

class PositionKeeper final : public Hook {
 public:
  PositionKeeper(std::string source, Reader& reader, int64_t every)
      : source_(std::move(source)), reader_(reader), every_(every) {}

  absl::Status OnConnect(Client& client) override {
    if (every_ < 1) return Invalid("a reader's interval must be at least 1, but is %d", every_);
    SHOAL_ASSIGN_OR_RETURN(saved_, SavedPosition::Open(client, source_));
    SHOAL_ASSIGN_OR_RETURN(const auto position, saved_->Load());
    return reader_.Seek(position);
  }

  absl::Status AfterStep(Client& client, const Values& /*fetched*/) override {
    return ++steps_ % every_ == 0 ? End(client) : absl::OkStatus();
  }

  absl::Status End(Client& /*client*/) override {
    return saved_->Save(reader_.position()).status();
  }

 private:
  const std::string source_;
  Reader& reader_;
  const int64_t every_;
  std::optional<SavedPosition> saved_;
  int64_t steps_ = 0;
};

}  // namespace

// Hashed by the worker's index, so that there is a row for however many workers come.
absl::StatusOr<SavedPosition> SavedPosition::Open(Client& client, const std::string& source) {
  SavedPosition saved(client);
  SHOAL_ASSIGN_OR_RETURN(
      saved.variables_.emplace_back(),
      client.Declare(
          {source + "/state", Type::kInt8, {client.workers(), kRowBytes}, Kind::kHashed64}));
  SHOAL_ASSIGN_OR_RETURN(
      saved.variables_.emplace_back(),
      client.Declare({source + "/offset", Type::kInt64, {client.workers()}, Kind::kHashed64}));
  return saved;
}

absl::StatusOr<std::optional<SavedPosition::Position>> SavedPosition::Load() {
  const Ids own = {client_->worker_index()};
  SHOAL_ASSIGN_OR_RETURN(const Client::Pulled pulled,
                         client_->Pull(std::vector<Client::Rows>{{variables_[0].name(), own},
                                                                 {variables_[1].name(), own}}));
  const std::string& row = pulled.values[0].bytes();
  Length length = 0;
  std::memcpy(&length, row.data(), sizeof length);
  last_ = {row.substr(sizeof length, length), pulled.values[1].values<int64_t>()[0]};
  return *last_ == Position() ? std::nullopt : last_;
}

absl::StatusOr<bool> SavedPosition::Save(const Position& position) {
  if (position.state.size() > kRowBytes - sizeof(Length))
    return Invalid("a reader's position has %d bytes, and there is room for %d",
                   position.state.size(), kRowBytes - sizeof(Length));
  if (position == last_) return false;
  const auto length = static_cast<Length>(position.state.size());
  Tensor row(Type::kInt8, {1, kRowBytes});
  int8_t* bytes = row.mutable_values<int8_t>().data();
  std::memcpy(bytes, &length, sizeof length);
  std::ranges::copy(position.state, bytes + sizeof length);
  SHOAL_RETURN_IF_ERROR(
      client_->Assign(variables_, std::vector(2, Ids{client_->worker_index()}),
                      std::vector{row, Tensor::Of<int64_t>({1}, {position.offset})}));
  last_ = position;
  return true;
}

std::shared_ptr<Hook> ReaderHook(std::string source, Reader& reader, int64_t every) {
  return std::make_shared<PositionKeeper>(std::move(source), reader, every);
}

}  // namespace shoal
