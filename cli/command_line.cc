#include "cli/command_line.h"

#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <memory>

#include "absl/strings/str_split.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/models.h"
#include "lib/base/encoding.h"
#include "lib/base/log_format.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/s3.h"

namespace shoal::cli {
namespace {

constexpr const char* kRunHelp = "The job's output folder";
constexpr const char* kRunOrUrlHelp = "The job's output folder, or its URL";

// It goes into the environment at once, for the errors of parsing, and for a job's processes.
void AddLogFormat(CLI::App& app) {
  app.add_option_function<std::string>(
         "--log-format",
         [](const std::string& format) {
           setenv(kLogFormatVariable, format.c_str(), /*replace=*/1);
         },
         "Of standard error (default: SHOAL_LOG_FORMAT, or text)")
      ->check(CLI::IsMember({"text", "json"}))
      ->trigger_on_parse();
}

void AddEncoding(CLI::App& app, std::string& encoding, const std::string& by_default) {
  app.add_option("--encoding", encoding,
                 "Of text without a byte-order mark (default: " + by_default + ")")
      ->type_name("NAME")
      ->check([](const std::string& name) { return MessageOf(Transcoder::From(name).status()); });
}

absl::Status CheckLogFormat() {
  const std::string format = EnvironmentValue(kLogFormatVariable);
  if (format.empty() || format == "text" || LogsAreJson()) return absl::OkStatus();
  return Invalid("%s: must be text or json, but is %s", kLogFormatVariable, Quoted(format));
}

// CLI11 tells them only in the name of the type, as in TEXT:{point,comma}.
std::vector<std::string> ChoicesOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t brace = type.find('{');
  if (brace == std::string::npos) return {};
  return absl::StrSplit(type.substr(brace + 1, type.find('}') - brace - 1), ',');
}

Outline OutlineOf(const CLI::App& app) {
  Outline outline{.name = app.get_name(), .summary = app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    outline.arguments.push_back({.flag = option->nonpositional() ? option->get_name() : "",
                                 .summary = option->get_description(),
                                 .takes_value = option->get_items_expected_max() > 0,
                                 .choices = ChoicesOf(*option)});
  }
  for (const CLI::App* command : app.get_subcommands({}))
    outline.commands.push_back(OutlineOf(*command));
  return outline;
}

struct Completion {
  Exit Execute() const { return Finish(Print(CompletionScript(shell, OutlineOf(*program)))); }

  const CLI::App* program = nullptr;
  std::string shell;
};

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "shoal " SHOAL_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "To try it:\n  shoal generate examples/data\n  shoal run examples/clicks.yaml\n\n"
        "Exit status: 0 done, 1 failed, 2 bad usage or manifest, 130 interrupted.");
    AddLogFormat(app_);
    AddJobCommands();
    AddModelCommands();
    AddCompletion();
    AddRoles();
  }

  Exit Execute(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0 && LogsAreJson())
        return Finish(Invalid("%s", error.what()), Exit::kBadUsage);
      return app_.exit(error) == 0 ? Exit::kDone : Exit::kBadUsage;
    }
    if (const absl::Status bad = CheckLogFormat(); !bad.ok()) return Finish(bad, Exit::kBadUsage);
    if (chosen_) return chosen_();
    if (LogsAreJson()) return Finish(Invalid("give a command; see shoal --help"), Exit::kBadUsage);
    std::cerr << app_.help();
    return Exit::kBadUsage;
  }

 private:
  // `describe` binds the options of the subcommand to the fields of a Command.
  template <typename Command, typename Describe>
  void Add(const char* group, const char* name, const char* summary, const char* details,
           Describe describe) {
    auto command = std::make_shared<Command>();
    CLI::App& sub = *app_.add_subcommand(name, summary)->group(group)->footer(details);
    describe(sub, *command);
    AddLogFormat(sub);
    sub.callback([this, command] { chosen_ = [command] { return command->Execute(); }; });
  }

  static void AddModelChoice(CLI::App& app, ModelChoice& model) {
    app.add_option("RUN", model.run, kRunHelp)->required();
    app.add_option("--checkpoint", model.checkpoint, "Read this checkpoint, not the final model")
        ->type_name("latest|N");
  }

  static void AddMeasurement(CLI::App& app, Measurement& measurement) {
    AddModelChoice(app, measurement.model);
    app.add_option("FILE", measurement.files, "Files, folders or globs")->required();
    AddEncoding(app, measurement.encoding, "the job's");
    app.add_flag("--json", measurement.json, "Print JSON");
    app.add_option("--group-by", measurement.group_by,
                   "Take gauc and ndcgAtK within this column's values")
        ->type_name("COLUMN");
    app.add_option("--k", measurement.k, "The length of the lists that ndcgAtK and recallAtK judge")
        ->allow_extra_args(false)
        ->check(CLI::Range(1, 1'000'000));
  }

  void AddJobCommands() {
    Add<Run>(
        "Jobs", "run", "Run a job on this machine",
        "Processes that die are replaced. Ctrl-C saves a checkpoint, and the same command "
        "resumes.\n\n"
        "Example:\n  shoal run job.yaml --set spec.training.epochs=3 --set spec.worker.replicas=4",
        [](CLI::App& app, Run& run) {
          app.add_option("JOB", run.manifest, "The manifest, in YAML or JSON")->required();
          app.add_option("--output", run.output, "Write here, in place of spec.output")
              ->type_name("DIR");
          app.add_option("--set", run.overrides, "Change a field; may be repeated")
              ->type_name("spec.a.b=V")
              ->allow_extra_args(false);
          app.add_option("--listen", run.listen,
                         "Serve REST here (default: a free port on loopback)")
              ->type_name("HOST:PORT");
          app.add_flag("--json", run.json, "Print the final status as JSON");
        });
    Add<Status>("Jobs", "status", "Show a job's status, live or final",
                "With a URL, the job's token is taken from SHOAL_TOKEN.\n\nExample:\n  shoal "
                "status runs/clicks --watch",
                [](CLI::App& app, Status& status) {
                  app.add_option("RUN", status.run, kRunOrUrlHelp)->required();
                  app.add_flag("--json", status.json, "Print JSON");
                  app.add_flag("--watch", status.watch, "Go on showing it until the job ends");
                });
    Add<Scale>(
        "Jobs", "scale", "Change how many workers, ps or copies a running job has",
        "With a URL, the job's token is taken from SHOAL_TOKEN.\n\nExample:\n  shoal scale "
        "runs/clicks --workers 4 --ps 2",
        [](CLI::App& app, Scale& scale) {
          app.add_option("RUN", scale.run, kRunOrUrlHelp)->required();
          app.add_option("--workers", scale.workers, "0 pauses the job")->type_name("N");
          app.add_option("--copies", scale.copies, "Of each partition: 1 or 2")->type_name("N");
          app.add_option("--ps", scale.ps, "Partitions move while training goes on")
              ->type_name("N");
        });
    Add<Rollback>(
        "Jobs", "rollback", "Take a stream and its servers back to a kept checkpoint",
        "What came after the checkpoint is trained on again, as far as the source still has it.\n"
        "The job may be running or stopped.\n\nExample:\n  shoal rollback runs/clicks --skip",
        [](CLI::App& app, Rollback& rollback) {
          app.add_option("RUN", rollback.run, kRunOrUrlHelp)->required();
          app.add_option("--to", rollback.to, "A number, or latest (default: the published one)")
              ->type_name("CHECKPOINT");
          app.add_flag("--skip", rollback.skip, "Pass over all that the job has read since");
          app.add_option("--skip-until", rollback.skip_until,
                         "Instead: pass over what arrived before a time, or now")
              ->type_name("TIME")
              ->excludes("--skip");
        });
    Add<Init>(
        "Jobs", "init", "Print a manifest that suits a file",
        "Example:\n  shoal init customers.csv --label left > job.yaml",
        [](CLI::App& app, Init& init) {
          app.add_option("FILE", init.entries, "Files, folders, globs or URLs")->required();
          app.add_option("--label", init.label, "What to predict; libsvm and libffm need none")
              ->type_name("COLUMN");
          app.add_option("--task", init.task, "In place of a guess from the labels")
              ->check(CLI::IsMember({"binary", "multiclass", "regression"}));
          app.add_option("--model", init.model, "Tune this type, in place of the best one")
              ->check(CLI::IsMember({"linear", "fm", "mf", "mlp", "wideDeep", "deepfm", "dcn",
                                     "dcnV2", "dlrm", "twoTower"}));
          app.add_option("--use", init.use, "Leave out all columns but this; may be repeated")
              ->type_name("COLUMN")
              ->allow_extra_args(false);
          app.add_option("--ignore", init.ignore, "Leave out this column; may be repeated")
              ->type_name("COLUMN")
              ->allow_extra_args(false);
          app.add_option("--columns", init.columns, "Names for a file that has no header")
              ->type_name("A,B,C1..C9")
              ->delimiter(',')
              ->allow_extra_args(false);
          app.add_option("--format", init.format, "If its name and content do not show which")
              ->check(CLI::IsMember({"csv", "tsv", "jsonl", "libsvm", "libffm", "tfrecord",
                                     "parquet", "feather", "orc", "avro"}));
          app.add_option("--separator", init.separator,
                         "Between cells, if it is not found by itself");
          app.add_option("--decimal-mark", init.decimal_mark, "If its numbers do not show which")
              ->check(CLI::IsMember({"point", "comma"}));
          AddEncoding(app, init.encoding, "UTF-8, or else a guess");
        });
    Add<Validate>(
        "Jobs", "validate", "Check a manifest and the first records of its data",
        "Example:\n  shoal validate job.yaml", [](CLI::App& app, Validate& validate) {
          app.add_option("JOB", validate.manifest, "The manifest, in YAML or JSON")->required();
          app.add_flag("--no-data", validate.no_data, "Check the manifest only");
        });
    Add<Generate>(
        "Jobs", "generate", "Write seeded click data to try things on",
        "Writes DIR/train-*.tsv, and a tenth as many rows to DIR/eval.tsv. clicks has no header;\n"
        "its columns are label, I1..I13 and C1..C26. shop has a header, and users with histories\n"
        "who are shown items, click and buy. pairs is the shop's clicks alone, for retrieval.",
        [](CLI::App& app, Generate& generate) {
          app.add_option("DIR", generate.folder, "The folder to write to")->required();
          app.add_option("--kind", generate.kind, "Which data")
              ->capture_default_str()
              ->check(CLI::IsMember({"clicks", "shop", "pairs"}));
          app.add_option("--rows", generate.rows, "Rows to train on")
              ->capture_default_str()
              ->check(CLI::Range(int64_t{1}, int64_t{1'000'000'000'000}));
          app.add_option("--seed", generate.seed, "Another seed gives other data")
              ->capture_default_str();
        });
  }

  void AddModelCommands() {
    Add<Predict>(
        "Models", "predict", "Write a prediction for each record",
        "The label column may be absent.\n\nExample:\n  shoal predict runs/clicks new.tsv "
        "--keep C1 > predictions.csv",
        [](CLI::App& app, Predict& predict) {
          AddModelChoice(app, predict.model);
          app.add_option("FILE", predict.files, "Files, folders or globs")->required();
          AddEncoding(app, predict.encoding, "the job's");
          app.add_option("--keep", predict.keep, "Copy this column to the result; may be repeated")
              ->type_name("COLUMN")
              ->allow_extra_args(false);
          app.add_option("--to", predict.to, "Write this file or s3:// URL, and print nothing")
              ->type_name("FILE");
          app.add_option("--format", predict.format,
                         "By default the one that --to is named for, or else csv")
              ->check(CLI::IsMember({"csv", "jsonl", "parquet"}));
        });
    Add<Evaluate>("Models", "evaluate", "Measure a model on labelled data",
                  "Example:\n  shoal evaluate runs/clicks data/eval.tsv",
                  [](CLI::App& app, Evaluate& evaluate) {
                    AddMeasurement(app, evaluate);
                    app.add_option("--segment", evaluate.segments,
                                   "Give the metrics for each value of this column too")
                        ->type_name("COLUMN")
                        ->allow_extra_args(false);
                  });
    Add<Explain>(
        "Models", "explain", "Measure what each feature is worth to a model",
        "Shuffles one feature at a time among the records, and shows what the model loses.\n\n"
        "Example:\n  shoal explain runs/clicks data/eval.tsv",
        [](CLI::App& app, Explain& explain) {
          AddMeasurement(app, explain);
          app.add_option("--records", explain.records, "Take a sample of at most so many")
              ->capture_default_str()
              ->check(CLI::Range(2, 100'000'000));
        });
    Add<Inspect>("Models", "inspect", "List a model's variables and its digest",
                 "Two models with one digest have the same weights, bit for bit.",
                 [](CLI::App& app, Inspect& inspect) {
                   AddModelChoice(app, inspect.model);
                   app.add_flag("--json", inspect.json, "Print JSON");
                 });
    Add<Export>("Models", "export", "Write a model and its preprocessing for other tools",
                "DIR/model.json describes what is written. onnx is for the built-in models.\n\n"
                "Example:\n  shoal export runs/clicks --to clicks-onnx --format onnx",
                [](CLI::App& app, Export& command) {
                  AddModelChoice(app, command.model);
                  app.add_option("--to", command.folder, "A new or empty folder, or an s3:// URL")
                      ->type_name("DIR")
                      ->required();
                  app.add_option("--format", command.format, "How the weights are written")
                      ->capture_default_str()
                      ->check(CLI::IsMember({"safetensors", "onnx", "text", "parquet"}));
                  app.add_option("--bits", command.bits, "Of the tables' values, in safetensors")
                      ->capture_default_str()
                      ->check(CLI::IsMember({32, 16, 8}));
                  app.add_option(
                         "--ids", command.id_files,
                         "Where text and parquet find the rows' ids (default: the job's data)")
                      ->type_name("FILE");
                });
    Add<Serve>(
        "Models", "serve", "Answer requests for predictions over REST",
        "Example:\n  shoal serve runs/clicks &\n"
        "  curl -d '{\"I1\": 3, \"C1\": \"a9\"}' 127.0.0.1:8080/v1/predict",
        [](CLI::App& app, Serve& serve) {
          AddModelChoice(app, serve.model);
          app.get_option("RUN")->description("The job's output folder, or an export");
          app.add_option("--listen", serve.listen, "Serve here")
              ->type_name("HOST:PORT")
              ->capture_default_str();
          app.add_flag("--follow", serve.follow,
                       "Take up each new checkpoint, or what a stream publishes")
              ->excludes("--checkpoint");
          app.add_option("--threads", serve.threads, "Requests at once (default: one for each CPU)")
              ->envname("SHOAL_CPUS")
              ->check(CLI::Range(0, 1024));
          app.add_option("--linger", serve.linger, "Seconds to take new requests after SIGTERM")
              ->capture_default_str()
              ->check(CLI::Range(0, 3600));
          app.add_flag("--require-token", serve.requires_token,
                       "Answer only those who present the token in SHOAL_TOKEN");
          app.add_option("--tls", serve.tls, "Speak TLS, with this folder's tls.crt and tls.key")
              ->type_name("DIR");
          app.add_option("--name", serve.name, "The model's name under /v2 (default: the job's)");
        });
  }

  void AddCompletion() {
    Add<Completion>("Shell", "completion", "Print the script that completes these commands",
                    "Example:\n  source <(shoal completion bash)",
                    [this](CLI::App& app, Completion& completion) {
                      completion.program = &app_;
                      app.add_option("SHELL", completion.shell, "The shell")
                          ->required()
                          ->check(CLI::IsMember({"bash", "zsh", "fish"}));
                    });
  }

  void AddRoles() {
    constexpr const char* kGroup = "Roles, which are started for you";
    constexpr const char* kDetails = "The job's token is taken from SHOAL_TOKEN.";
    const auto add_member_options = [](CLI::App& app, Member& member) {
      app.add_option("--name", member.name, "Its name in the job's status")->required();
      app.add_option("--master", member.master, "The master's gRPC address")
          ->type_name("HOST:PORT")
          ->required();
      app.add_option("--uid", member.uid, "The UID of its pod")->envname("SHOAL_POD_UID");
      app.add_option("--threads", member.threads, "How many CPUs it has, unless the manifest says")
          ->envname("SHOAL_CPUS")
          ->check(CLI::Range(0, 1024));
    };
    Add<Master>(kGroup, "master", "Hand out tasks and partitions, and serve REST", kDetails,
                [](CLI::App& app, Master& master) {
                  app.add_option("JOB", master.manifest,
                                 "The manifest; its paths start at the current folder")
                      ->required();
                  app.add_option("--listen", master.listen, "Serve REST here")
                      ->type_name("HOST:PORT")
                      ->capture_default_str();
                  app.add_option("--rpc", master.rpc, "Serve gRPC here")
                      ->type_name("HOST:PORT")
                      ->capture_default_str();
                  app.add_option("--restarts", master.restarts,
                                 "How many masters this one follows");
                  app.add_flag("--quiet-failure", master.quiet_failure,
                               "Leave it to the caller to say why the job failed");
                });
    Add<Ps>(kGroup, "ps", "Hold partitions of the model", kDetails, [&](CLI::App& app, Ps& ps) {
      add_member_options(app, ps);
      app.add_option("--listen", ps.listen, "Where workers and other ps reach this one")
          ->type_name("HOST:PORT")
          ->capture_default_str();
    });
    Add<Worker>(kGroup, "worker", "Index, train and evaluate", kDetails,
                [&](CLI::App& app, Worker& worker) {
                  add_member_options(app, worker);
                  app.add_flag("--torch", worker.torch, "The model is PyTorch's: run in Python");
                });
    Add<Operator>(
        kGroup, "operator", "Run a Kubernetes cluster's ShoalJobs",
        "The Helm chart in deploy/helm/shoal installs it.", [](CLI::App& app, Operator& command) {
          const CLI::Validator is_name(
              [](const std::string& name) -> std::string {
                const bool valid = !name.empty() && name.find_first_not_of(
                                                        "abcdefghijklmnopqrstuvwxyz0123456789.-") ==
                                                        std::string::npos;
                return valid ? "" : "a name has only lower-case letters, digits, dots and hyphens";
              },
              "");
          app.add_option("--image", command.image, "The image of jobs that name none")->required();
          app.add_option("--namespaces", command.namespaces, "Watch these, and not all")
              ->type_name("A,B")
              ->delimiter(',')
              ->check(is_name);
          app.add_option("--listen", command.listen, "Serve probes and metrics here")
              ->type_name("HOST:PORT")
              ->capture_default_str();
          app.add_option("--lease", command.lease, "The Lease that its replicas compete for")
              ->capture_default_str()
              ->check(is_name);
          app.add_option("--api-server", command.api_server, "Outside a pod: where the API is")
              ->type_name("URL");
          app.add_option("--credentials", command.credentials,
                         "The folder with the files token, ca.crt and namespace")
              ->type_name("DIR")
              ->capture_default_str();
        });
  }

  CLI::App app_{"Shoal trains models with huge embedding tables, on processes that come and go.",
                "shoal"};
  std::function<Exit()> chosen_;
};

}  // namespace

int Main(const std::vector<std::string>& arguments, ModelFactory torch_models) {
  prctl(PR_SET_NAME, "shoal");  // A child of `shoal run` would otherwise be listed as "exe".
  KeepLargeAllocations();
  RememberCommand(arguments, std::move(torch_models));
  const Exit status = CommandLine().Execute(arguments);
  RememberCommand({}, {});  // Python's objects must not outlive it.
  CloseS3();
  return static_cast<int>(status);
}

}  // namespace shoal::cli
