#include "serve/web/server.h"

#include <set>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/export/exported_model.h"
#include "serve/web/follower.h"
#include "serve/web/routes.h"

namespace shoal {
namespace {

constexpr int kMostConnections = 1024;
constexpr absl::Duration kDrainTimeout = absl::Seconds(20);

// Brings models from the output to the routes.
class Loader {
 public:
  Loader(const Output& output, const ServeOptions& options, ServeRoutes& routes)
      : output_(output), options_(options), routes_(routes) {}

  absl::Status LoadChosen() {
    return SavedModel::Choose(output_, options_.checkpoint, [&](const pb::CommitRecord& chosen) {
      SHOAL_RETURN_IF_ERROR(Prepare(chosen));
      return Serve(chosen);
    });
  }

  absl::Duration PollInterval() const {
    const bool is_remote = IsRemote(output_.folder());
    if (model_ && model_->saved().commit_record().has_stream())
      return absl::Milliseconds(is_remote ? 500 : 50);
    return absl::Milliseconds(is_remote ? 5000 : 500);
  }

  // Fails only if there is no model yet and waiting would not help.
  absl::Status LoadAnyNewer() {
    const absl::StatusOr<SavedModel::Choices> choices = SavedModel::List(output_);
    if (!choices.ok()) return Tolerate(choices.status());
    if (!choices->damage.ok()) {
      SHOAL_RETURN_IF_ERROR(Tolerate(choices->damage));
      // What that commit record names may be the very model that is served.
      if (routes_.HasModel()) return absl::OkStatus();
    }
    if (choices->newest_first.empty()) Tell(output_.folder() + " holds no checkpoint");
    const absl::Time now = Now();
    while (const pb::CommitRecord* commit_record = follower_.Choose(choices->newest_first, now)) {
      absl::Status served = Prepare(*commit_record);
      if (!served.ok() && !routes_.HasModel()) return served;
      if (served.ok()) served = Serve(*commit_record);
      if (served.ok()) {
        follower_.OnServed(*commit_record);
        break;
      }
      follower_.OnFailed(*commit_record, Now());
      SHOAL_RETURN_IF_ERROR(Tolerate(
          Within(absl::StrFormat("checkpoint %d", commit_record->checkpoint().number()), served)));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Prepare(const pb::CommitRecord& commit_record) {
    if (model_ && model_->Fits(commit_record)) return absl::OkStatus();
    SHOAL_ASSIGN_OR_RETURN(const ModelFactory make_model,
                           options_.models_of(commit_record.job().spec()));
    SHOAL_ASSIGN_OR_RETURN(SavedModel saved, SavedModel::WithoutWeights(commit_record));
    SHOAL_RETURN_IF_ERROR(saved.LoadCatalog(output_));
    SHOAL_ASSIGN_OR_RETURN(model_,
                           ServedModel::Create(std::move(saved), make_model, options_.threads));
    is_model_served_ = false;
    return absl::OkStatus();
  }

  absl::Status Serve(const pb::CommitRecord& commit_record) {
    const pb::Checkpoint& checkpoint = commit_record.checkpoint();
    SHOAL_RETURN_IF_ERROR(model_->Update(output_, commit_record));
    routes_.metrics().OnServed(checkpoint);
    if (!std::exchange(is_model_served_, true)) routes_.Serve(model_);
    // A stream publishes every second, so only a step back is always worth a line.
    const bool is_news =
        std::exchange(era_, checkpoint.era()) != checkpoint.era() || !told_.empty();
    if (!commit_record.has_stream() || is_news || Now() >= logged_at_ + absl::Minutes(1)) {
      LogInfo("serving checkpoint %d, of model version %s", checkpoint.number(),
              WithCommas(VersionOf(checkpoint)));
      logged_at_ = Now();
    }
    told_.clear();
    return absl::OkStatus();
  }

  absl::Status Tolerate(const absl::Status& trouble) {
    if (absl::IsUnimplemented(trouble) && !routes_.HasModel()) return trouble;
    routes_.metrics().OnLoadFailed();
    Tell(MessageOf(trouble));
    return absl::OkStatus();
  }

  void Tell(const std::string& trouble) {
    if (!told_.insert(trouble).second) return;
    LogWarning("%s; %s", Printable(trouble),
               routes_.HasModel() ? "the model that is served stays" : "waiting for a model");
  }

  const Output& output_;
  const ServeOptions& options_;
  ServeRoutes& routes_;
  Follower follower_;
  std::shared_ptr<ServedModel> model_;  // The one that is served, or is to be once it has weights.
  bool is_model_served_ = false;
  int64_t era_ = 0;
  absl::Time logged_at_ = absl::InfinitePast();
  std::set<std::string> told_;  // Since the last model came.
};

absl::Status ServeExport(const std::string& folder, const pb::ExportedModel& exported,
                         const ServeOptions& options, ServeRoutes& routes) {
  const pb::Checkpoint& checkpoint = exported.commit_record().checkpoint();
  SHOAL_ASSIGN_OR_RETURN(SavedModel saved, SavedModel::WithoutWeights(exported.commit_record()));
  if (exported.has_candidates()) saved.SetCatalog(exported.candidates());
  SHOAL_ASSIGN_OR_RETURN(const ModelFactory make_model, options.models_of(saved.spec()));
  SHOAL_ASSIGN_OR_RETURN(auto model,
                         ServedModel::Create(std::move(saved), make_model, options.threads));
  SHOAL_RETURN_IF_ERROR(model->MapExport(folder, exported));
  routes.metrics().OnServed(checkpoint);
  routes.Serve(std::move(model));
  LogInfo("serving checkpoint %d, of model version %s, from its export", checkpoint.number(),
          WithCommas(VersionOf(checkpoint)));
  return absl::OkStatus();
}

}  // namespace

absl::Status RunServer(const Output& output, const ServeOptions& options) {
  SignalQueue signals({SIGTERM, SIGINT});
  std::signal(SIGPIPE, SIG_IGN);
  AllowManyConnections();
  std::optional<pb::ExportedModel> exported;
  if (const auto contents = output.Read(); contents.ok() && !contents->commit_records.empty()) {
    SHOAL_RETURN_IF_ERROR(
        options.models_of(contents->commit_records.front().job().spec()).status());
  } else if (contents.ok()) {
    SHOAL_ASSIGN_OR_RETURN(exported, ReadExportedModel(output.folder()));
  }
  if (exported) {
    if (options.follow || !options.checkpoint.empty())
      return Invalid("%s is an export, which has one model; leave out --follow and --checkpoint",
                     output.folder());
    SHOAL_RETURN_IF_ERROR(options.models_of(exported->commit_record().job().spec()).status());
  }

  ServeRoutes routes(Access(options.token, !options.token.empty(), options.listen), options.name);
  SHOAL_ASSIGN_OR_RETURN(
      const auto server,
      HttpServer::Start(
          options.listen, [&](const HttpRequest& request) { return routes.Route(request); },
          {.threads = options.threads, .connections = kMostConnections, .tls = options.tls}));
  LogInfo("listening at %s://%s", options.tls ? "https" : "http", server->address().ToString());

  Loader loader(output, options, routes);
  if (exported) {
    SHOAL_RETURN_IF_ERROR(
        ServeExport(output.folder(), std::exchange(exported, {}).value(), options, routes));
  } else if (!options.follow) {
    SHOAL_RETURN_IF_ERROR(loader.LoadChosen());
  }
  do {
    if (options.follow) SHOAL_RETURN_IF_ERROR(loader.LoadAnyNewer());
  } while (!signals.Next(loader.PollInterval()));
  routes.Leave();
  LogInfo("finishing the requests that are under way");
  server->Drain(options.linger, kDrainTimeout);
  return absl::OkStatus();
}

}  // namespace shoal
