shoal_library(worker SOURCES worker.cc USES core io model client train)
