shoal_library(operator
  SOURCES local_job.cc local_processes.cc reconciler.cc run_folder.cc
  USES core io net checkpoint)
