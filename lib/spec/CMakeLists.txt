shoal_library(spec
  USES base
  PRIVATE nlohmann_json::nlohmann_json yaml-cpp)
