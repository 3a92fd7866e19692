// Variables, and a model server. The server keeps a value for each id, and the workers teach it
// that each id's value is the id itself: model_server serve, or model_server STEPS.
#include <shoal/model_server.h>

#include <iostream>
#include <numeric>

namespace {

class Table final : public shoal::SubModel {
 public:
  absl::Status Declare(shoal::Client& client) override {
    SHOAL_ASSIGN_OR_RETURN(
        values_, client.Declare({.name = "values", .shape = {0}, .kind = shoal::Kind::kHashed64}));
    return absl::OkStatus();
  }

  absl::StatusOr<shoal::Tensor> Forward(shoal::Client& /*client*/,
                                        const std::vector<int64_t>& ids) override {
    return values_.Pull({ids.begin(), ids.end()});
  }

  absl::StatusOr<shoal::Gradients> Backward(shoal::Client& /*client*/,
                                            const std::vector<int64_t>& ids,
                                            const shoal::Tensor& row_gradients) override {
    shoal::Gradients gradients;
    gradients.Add(values_.name(), {ids.begin(), ids.end()}, row_gradients);
    return gradients;
  }

 private:
  shoal::Variable values_;
};

absl::Status Teach(shoal::Client& client, int64_t steps) {
  // Each worker counts its steps on the ps, so that the count goes back with the model.
  SHOAL_ASSIGN_OR_RETURN(
      const shoal::Variable done,
      client.Declare({"steps", shoal::Type::kInt64, {0}, shoal::Kind::kHashed64}));
  SHOAL_ASSIGN_OR_RETURN(shoal::RemoteModel table, shoal::RemoteModel::Open(client, "table"));
  const shoal::Ids own = {client.worker_index()};
  std::vector<int64_t> ids(10);
  std::iota(ids.begin(), ids.end(), 0);

  SHOAL_ASSIGN_OR_RETURN(const shoal::Tensor before, done.Pull(own));
  for (int64_t step = before.values<int64_t>()[0]; step < steps; ++step) {
    SHOAL_RETURN_IF_ERROR(client.EnterStep(/*staleness=*/4));
    SHOAL_ASSIGN_OR_RETURN(shoal::Tensor errors, table.Forward(ids));
    for (const int64_t id : ids) errors.mutable_values<float>()[id] -= static_cast<float>(id);
    SHOAL_RETURN_IF_ERROR(table.Backward(ids, errors));
    SHOAL_RETURN_IF_ERROR(done.Add(own, shoal::Tensor::Of<int64_t>({1}, {1})));
  }
  SHOAL_ASSIGN_OR_RETURN(const shoal::Tensor learned, table.Forward(ids));
  SHOAL_ASSIGN_OR_RETURN(const shoal::Tensor after, done.Pull(own));
  std::cout << "after " << after.ToString() << " steps, 7 is " << learned[7] << "\n" << std::flush;
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string task = argc > 1 ? argv[1] : "100";
  if (task == "serve") {
    const shoal::Batching pairs{.window = 2, .wait = std::chrono::milliseconds(1)};
    return shoal::RunModelServer({{"table",
                                   std::make_shared<Table>(),
                                   {.type = "sgd", .learning_rate = 0.2},
                                   pairs,
                                   pairs}});
  }
  return shoal::RunProgram([&](shoal::Client& client) { return Teach(client, std::stoll(task)); });
}
