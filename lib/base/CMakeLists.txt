shoal_library(base
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::utf8proc spdlog::spdlog)
