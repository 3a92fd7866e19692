// Testing a program with no job around it: the master and the ps are threads of this process.
#include <shoal/test_cluster.h>

#include <iostream>

namespace {

absl::Status SurviveALostPs() {
  SHOAL_ASSIGN_OR_RETURN(const auto cluster, shoal::TestCluster::Start({.ps = 3}));
  SHOAL_ASSIGN_OR_RETURN(shoal::Client client, cluster->Connect());
  SHOAL_ASSIGN_OR_RETURN(const shoal::Variable w, client.Declare({.name = "w", .shape = {2}}));
  const auto step = [&] {
    shoal::Gradients gradients;
    gradients.Add("w", shoal::Tensor::Of<float>({2}, {-1, -2}));
    return client.Report(gradients, {.type = "sgd", .learning_rate = 0.5}, client.version())
        .status();
  };
  SHOAL_RETURN_IF_ERROR(step());
  SHOAL_RETURN_IF_ERROR(client.Save());
  SHOAL_RETURN_IF_ERROR(step());  // This one is lost with the ps.
  cluster->KillPs(1);
  SHOAL_RETURN_IF_ERROR(shoal::Retry(client, step));

  SHOAL_ASSIGN_OR_RETURN(const shoal::Tensor values, w.Pull());
  std::cout << "version " << client.version() << ": " << values.ToString() << "\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = SurviveALostPs();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
