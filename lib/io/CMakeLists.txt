shoal_library(io SOURCES file_system.cc local_file_system.cc USES core)
