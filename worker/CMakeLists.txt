shoal_library(worker SOURCES worker.cc USES api)
