#include "lib/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "lib/base/clock.h"
#include "lib/base/log_format.h"
#include "lib/base/proto_json.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

const char* NameOf(Severity severity) {
  if (severity == Severity::kInfo) return "info";
  return severity == Severity::kWarning ? "warning" : "error";
}

class Logger {
 public:
  explicit Logger(const std::string& name)
      : lines_(name, std::make_shared<spdlog::sinks::stderr_sink_mt>()) {
    // On a terminal, a line first erases the progress line that it would otherwise run into.
    const std::string erase = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";
    lines_.set_pattern(is_json_ ? "%v" : erase + "%H:%M:%S.%e %n: %v");
  }

  void Write(Severity severity, const std::string& message) {
    lines_.info(is_json_ ? AsJson(severity, message) : AsText(severity, message));
  }

 private:
  static std::string AsText(Severity severity, const std::string& message) {
    if (severity == Severity::kInfo) return Printable(message);
    return absl::StrFormat("%s: %s", NameOf(severity), Printable(message));
  }

  std::string AsJson(Severity severity, const std::string& message) const {
    return Dump({{"time", FormatFineTimestamp(absl::Now())},
                 {"level", NameOf(severity)},
                 {"process", lines_.name()},
                 {"message", PrintableLines(message)}});
  }

  const bool is_json_ = LogsAreJson();
  spdlog::logger lines_;
};

std::unique_ptr<Logger>& TheLogger() {
  // It outlives every thread.
  static auto& logger = *new std::unique_ptr(std::make_unique<Logger>("shoal"));
  return logger;
}

}  // namespace

void SetLogName(const std::string& name) {
  TheLogger() = std::make_unique<Logger>(Printable(name));
}

void Log(Severity severity, const std::string& message) { TheLogger()->Write(severity, message); }

}  // namespace shoal
