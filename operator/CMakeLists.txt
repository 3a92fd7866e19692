shoal_library(operator
  USES base spec io net metrics data checkpoint
  PRIVATE nlohmann_json::nlohmann_json ${PROMETHEUS_LIBRARY})
