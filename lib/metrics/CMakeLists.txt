shoal_library(metrics
  SOURCES metric_set.cc
  USES core net
  PRIVATE ${PROMETHEUS_LIBRARY})
