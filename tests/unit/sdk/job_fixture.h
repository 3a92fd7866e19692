#pragma once

#include <future>
#include <optional>

#include "lib/net/address.h"
#include "operator/local/local_processes.h"
#include "operator/master_client.h"
#include "shoal/shoal.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

#define ASSERT_OK(result) ASSERT_THAT(result, ::shoal::IsOk())

// Runs each test of a suite on one ps and on three.
#define ON_ONE_AND_THREE_PS(suite) \
  INSTANTIATE_TEST_SUITE_P(Ps, suite, testing::Values(1, 3), testing::PrintToStringParamName())

namespace shoal {

// A custom job whose master and ps are processes of the real binary. The test plays its workers.
class JobTest : public testing::TestWithParam<int> {
 protected:
  ~JobTest() override;

  // With changes as for TestJob(). Returns worker 0.
  Client& Start(int workers = 1, std::vector<std::string> changes = {});

  Identity Named(const std::string& name) const;
  Client Connect(int index) const;
  Variable Declare(VariableSpec spec) { return ValueOf(client_->Declare(std::move(spec))); }
  const std::string& output() const { return job_.spec().output(); }

  // With SIGKILL. "master", or such as "ps-0".
  void Replace(const std::string& name);
  // Returns once every partition has moved from a ps to a new one.
  void Drain(const std::string& name);
  pb::JobStatus Supervise();

  // Whether a call that was begun on another thread is still waiting. A wrong yes is possible, so
  // the test must then release it too.
  template <typename T>
  static bool Waits(const std::future<T>& call) {
    return call.wait_for(std::chrono::milliseconds(150)) == std::future_status::timeout;
  }

  pb::Supervision supervision;

 private:
  void Launch(const std::string& name);

  pb::Job job_;
  std::optional<ReservedPort> rest_;
  std::optional<ReservedPort> rpc_;
  std::optional<LocalProcesses> processes_;
  int masters_ = 0;
  std::optional<Client> client_;
};

template <typename Call>
auto InBackground(Call call) {
  return std::async(std::launch::async, std::move(call));
}

inline Tensor Floats(Shape shape, const std::vector<double>& values) {
  return Tensor::From(Type::kFloat32, std::move(shape), values);
}
inline Tensor Ints(Shape shape, const std::vector<double>& values) {
  return Tensor::From(Type::kInt32, std::move(shape), values);
}

// Within `relative` times each expected value, plus `absolute`.
testing::Matcher<absl::StatusOr<Tensor>> Holds(const std::vector<double>& expected,
                                               double relative = 0, double absolute = 0);

inline constexpr double kGolden = 2e-6;

std::string TextOf(const std::string& path);

}  // namespace shoal
