shoal_library(stream
  USES base spec io net data model checkpoint
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::rdkafka)
