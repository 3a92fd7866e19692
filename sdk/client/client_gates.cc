// The Client's ways of waiting for other workers.
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "sdk/client/conversions.h"
#include "sdk/client/write.h"

namespace shoal {
namespace {

template <typename SetTopic>
absl::StatusOr<pb::Answer> Ask(Connection& connection, SetTopic set_topic) {
  pb::Question question;
  set_topic(question);
  return connection.session().Ask(std::move(question));
}

absl::StatusOr<pb::Summands> Sum(Connection& connection, const std::string& name,
                                 pb::Summands own) {
  SHOAL_RETURN_IF_ERROR(CheckBytes(static_cast<double>(own.ByteSizeLong())));
  SHOAL_ASSIGN_OR_RETURN(pb::Answer answer, Ask(connection, [&](pb::Question& question) {
                           question.mutable_all_reduce()->set_name(Printable(name));
                           question.mutable_all_reduce()->mutable_summands()->Swap(&own);
                         }));
  return std::move(*answer.mutable_sum());
}

absl::Status CheckSparse(const SparseTensor& tensor) {
  if (tensor.dense_shape.empty()) return Invalid("a sparse tensor needs a dense shape");
  for (const int64_t index : tensor.indices) {
    if (index < 0 || index >= tensor.dense_shape[0])
      return Invalid("a sparse tensor of the shape %s has no row %d", ShapeText(tensor.dense_shape),
                     index);
  }
  return CheckTensor("the rows of a sparse tensor", tensor.rows, tensor.rows.type(),
                     WithRows(tensor.dense_shape, tensor.indices.size()));
}

}  // namespace

absl::Status Client::EnterStep(int64_t staleness) {
  return Ask(*connection_, [&](pb::Question& question) { question.set_enter_async(staleness); })
      .status();
}

absl::Status Client::EnterRound() {
  return Ask(*connection_, [](pb::Question& question) { question.mutable_enter_round(); }).status();
}

absl::Status Client::LeaveRound() {
  return Ask(*connection_, [](pb::Question& question) { question.mutable_leave_round(); }).status();
}

absl::Status Client::Barrier(const std::string& name) {
  return Ask(*connection_, [&](pb::Question& question) { question.set_barrier(Printable(name)); })
      .status();
}

absl::Status Client::Finish() {
  return Ask(*connection_, [](pb::Question& question) { question.mutable_finish(); }).status();
}

absl::Status Client::AwaitFinished(int percent) {
  if (percent < 0 || percent > 100)
    return Invalid("the finish rate must be from 0 to 100, but is %d", percent);
  return Ask(*connection_, [&](pb::Question& question) { question.set_await_finished(percent); })
      .status();
}

absl::StatusOr<std::vector<Tensor>> Client::AllReduce(const std::vector<Tensor>& tensors,
                                                      const std::string& name) {
  pb::Summands own;
  for (const Tensor& tensor : tensors) {
    SHOAL_RETURN_IF_ERROR(tensor.Check());
    *own.add_summands()->mutable_values() = ToProto(tensor);
  }
  SHOAL_ASSIGN_OR_RETURN(const pb::Summands sum, Sum(*connection_, name, std::move(own)));
  std::vector<Tensor> sums;
  for (const pb::Summands::Summand& summand : sum.summands()) {
    SHOAL_ASSIGN_OR_RETURN(sums.emplace_back(), FromProto(summand.values()));
  }
  return sums;
}

absl::StatusOr<std::vector<SparseTensor>> Client::AllReduce(
    const std::vector<SparseTensor>& tensors, const std::string& name) {
  pb::Summands own;
  for (const SparseTensor& tensor : tensors) {
    SHOAL_RETURN_IF_ERROR(CheckSparse(tensor));
    pb::Summands::Summand& summand = *own.add_summands();
    *summand.mutable_values() = ToProto(tensor.rows);
    summand.mutable_indices()->Assign(tensor.indices.begin(), tensor.indices.end());
    summand.mutable_dense_shape()->Assign(tensor.dense_shape.begin(), tensor.dense_shape.end());
  }
  SHOAL_ASSIGN_OR_RETURN(const pb::Summands sum, Sum(*connection_, name, std::move(own)));
  std::vector<SparseTensor> sums;
  for (const pb::Summands::Summand& summand : sum.summands()) {
    const Shape dense_shape(summand.dense_shape().begin(), summand.dense_shape().end());
    sums.push_back(
        {Tensor(TypeFrom(summand.values().type()), WithRows(dense_shape, summand.indices_size()),
                summand.values().values()),
         {summand.indices().begin(), summand.indices().end()},
         dense_shape});
  }
  return sums;
}

}  // namespace shoal
