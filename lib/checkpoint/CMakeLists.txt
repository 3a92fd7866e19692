shoal_library(checkpoint
  SOURCES milestones.cc output.cc record_file.cc resume.cc transplant.cc verdict.cc warm_start.cc
  USES core io data model store)
