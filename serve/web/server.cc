#include "serve/web/server.h"

#include <set>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/web/follower.h"
#include "serve/web/routes.h"

namespace shoal {
namespace {

constexpr int kMostConnections = 1024;
constexpr absl::Duration kDrainTimeout = absl::Seconds(20);

absl::Duration PollInterval(const Output& output) {
  return IsRemote(output.folder()) ? absl::Seconds(5) : absl::Milliseconds(500);
}

// Brings models from the output to the routes.
class Loader {
 public:
  Loader(const Output& output, const ServeOptions& options, ServeRoutes& routes)
      : output_(output), options_(options), routes_(routes) {}

  absl::Status LoadChosen() {
    SHOAL_ASSIGN_OR_RETURN(SavedModel saved, SavedModel::Load(output_, options_.checkpoint));
    return Serve(std::move(saved));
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
      absl::StatusOr<SavedModel> saved = SavedModel::LoadFrom(output_, *commit_record);
      const bool is_intact = saved.ok();
      absl::Status served = is_intact ? Serve(*std::move(saved)) : saved.status();
      if (served.ok()) {
        follower_.OnServed(*commit_record);
        break;
      }
      if (is_intact && !routes_.HasModel()) return served;
      follower_.OnFailed(*commit_record, Now());
      SHOAL_RETURN_IF_ERROR(Tolerate(
          Within(absl::StrFormat("checkpoint %d", commit_record->checkpoint().number()), served)));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Serve(SavedModel saved) {
    const pb::Checkpoint checkpoint = saved.commit_record().checkpoint();
    SHOAL_ASSIGN_OR_RETURN(const ModelFactory make_model, options_.models_of(saved.spec()));
    SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<ServedModel> model,
                           ServedModel::Create(std::move(saved), make_model, options_.threads));
    routes_.Serve(std::move(model));
    LogInfo("serving checkpoint %d, of model version %s", checkpoint.number(),
            WithCommas(VersionOf(checkpoint)));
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
  std::set<std::string> told_;  // Since the last model came.
};

}  // namespace

absl::Status RunServer(const Output& output, const ServeOptions& options) {
  SignalQueue signals({SIGTERM, SIGINT});
  std::signal(SIGPIPE, SIG_IGN);
  AllowManyConnections();
  if (const auto contents = output.Read(); contents.ok() && !contents->commit_records.empty())
    SHOAL_RETURN_IF_ERROR(
        options.models_of(contents->commit_records.front().job().spec()).status());

  ServeRoutes routes;
  SHOAL_ASSIGN_OR_RETURN(
      const auto server,
      HttpServer::Start(options.listen,
                        [&](const HttpRequest& request) { return routes.Route(request); },
                        {.threads = options.threads, .connections = kMostConnections}));
  LogInfo("listening at http://%s", server->address().ToString());

  Loader loader(output, options, routes);
  if (!options.follow) SHOAL_RETURN_IF_ERROR(loader.LoadChosen());
  do {
    if (options.follow) SHOAL_RETURN_IF_ERROR(loader.LoadAnyNewer());
  } while (!signals.Next(PollInterval(output)));
  routes.Leave();
  LogInfo("finishing the requests that are under way");
  server->Drain(options.linger, kDrainTimeout);
  return absl::OkStatus();
}

}  // namespace shoal
