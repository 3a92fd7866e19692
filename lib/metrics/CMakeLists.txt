shoal_library(metrics
  USES base net
  PRIVATE ${PROMETHEUS_LIBRARY})
