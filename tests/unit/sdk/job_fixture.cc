#include "tests/unit/sdk/job_fixture.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "lib/base/clock.h"
#include "lib/base/proto_json.h"
#include "lib/io/file_system.h"
#include "lib/net/token.h"
#include "tests/support/paths.h"

namespace shoal {
namespace {

constexpr const char* kToken = "of the test";

}  // namespace

JobTest::~JobTest() {
  client_.reset();
  processes_.reset();
  if (rest_) std::filesystem::remove_all(output());
}

Client& JobTest::Start(int workers, std::vector<std::string> changes) {
  changes.insert(changes.begin(),
                 {"data=null", "model={type: custom}", "worker.command=[unused]",
                  absl::StrCat("worker.replicas=", workers), "ps.partitions=7",
                  absl::StrCat("ps.replicas=", GetParam()),
                  absl::StrCat("output=", testing::TempDir(), "shoal-", Unguessable())});
  job_ = TestJob(std::move(changes));
  supervision.mutable_replicas()->set_workers(workers);
  supervision.mutable_replicas()->set_ps(GetParam());
  rest_.emplace(ValueOf(ReservedPort::Reserve({})));
  rpc_.emplace(ValueOf(ReservedPort::Reserve({})));
  processes_.emplace();
  Launch("master");
  for (int index = 0; index < GetParam(); ++index) Launch(absl::StrCat("ps-", index));
  return client_.emplace(Connect(0));
}

Identity JobTest::Named(const std::string& name) const {
  return {name, rpc_->address().ToString(), kToken};
}

Client JobTest::Connect(int index) const {
  return ValueOf(Client::Connect(Named(absl::StrCat("worker-", index))));
}

void JobTest::Launch(const std::string& name) {
  const std::string rpc = rpc_->address().ToString();
  LocalProcesses::Command command{.words = {kShoalBinary, "ps", "--name", name, "--master", rpc},
                                  .environment = {{kTokenVariable, kToken}}};
  if (name == "master") {
    command.words = {kShoalBinary,
                     "master",
                     "/dev/stdin",
                     "--listen",
                     rest_->address().ToString(),
                     "--rpc",
                     rpc,
                     "--restarts",
                     std::to_string(masters_++)};
    command.input = ToJsonText(job_);
  }
  SHOAL_CHECK(processes_->Start({.name = name}, std::move(command)).ok());
}

void JobTest::Replace(const std::string& name) {
  processes_->Kill(name);
  const auto runs = [&](const Instance& one) {
    return one.name == name && one.state == Instance::State::kRunning;
  };
  while (std::ranges::any_of(processes_->List(), runs)) Pause(absl::Milliseconds(1), {});
  Launch(name);
}

void JobTest::Drain(const std::string& name) {
  Launch(name + "0");
  supervision.add_drain(name);
  const auto is_there = [&](const pb::JobStatus& status) {
    return std::ranges::count(status.ps().members(), name, &pb::JobStatus::Member::id) > 0;
  };
  while (is_there(Supervise())) Pause(absl::Milliseconds(10), {});
}

pb::JobStatus JobTest::Supervise() {
  MasterClient master = ValueOf(MasterClient::Create(rest_->address(), kToken, job_.spec()));
  while (true) {
    if (const auto reply = master.Supervise(supervision); reply.ok()) return reply->status();
  }
}

testing::Matcher<absl::StatusOr<Tensor>> Holds(const std::vector<double>& expected, double relative,
                                               double absolute) {
  std::vector<testing::Matcher<double>> each;
  each.reserve(expected.size());
  for (const double value : expected)
    each.push_back(testing::DoubleNear(value, relative * std::abs(value) + absolute));
  return testing::AllOf(
      IsOk(),
      testing::ResultOf([](const absl::StatusOr<Tensor>& tensor) { return tensor->ToDoubles(); },
                        testing::ElementsAreArray(each)));
}

std::string TextOf(const std::string& path) { return ValueOf(LocalFileSystem().ReadAll(path)); }

}  // namespace shoal
