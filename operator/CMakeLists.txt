shoal_library(operator
  USES base spec io net metrics checkpoint
  PRIVATE nlohmann_json::nlohmann_json ${PROMETHEUS_LIBRARY})
