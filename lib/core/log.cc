#include "lib/core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <memory>

#include "lib/core/text.h"

namespace shoal {
namespace {

std::unique_ptr<spdlog::logger> MakeLogger(const std::string& name) {
  auto logger =
      std::make_unique<spdlog::logger>(name, std::make_shared<spdlog::sinks::stderr_sink_mt>());
  // On a terminal, a line first erases the progress line that it would otherwise run into.
  const std::string erase = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";
  logger->set_pattern(erase + "%H:%M:%S.%e %n: %v");
  return logger;
}

std::unique_ptr<spdlog::logger>& Logger() {
  static auto& logger = *new std::unique_ptr(MakeLogger("shoal"));  // Outlives every thread.
  return logger;
}

}  // namespace

void SetLogName(const std::string& name) { Logger() = MakeLogger(name); }

void Log(Severity severity, const std::string& message) {
  const std::string text = Printable(message);
  switch (severity) {
    case Severity::kInfo: Logger()->info(text); break;
    case Severity::kWarning: Logger()->warn("warning: " + text); break;
    case Severity::kError: Logger()->error("error: " + text); break;
  }
}

}  // namespace shoal
