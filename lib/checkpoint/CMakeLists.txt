shoal_library(checkpoint
  SOURCES carried_statistics.cc feature_match.cc milestones.cc output.cc record_file.cc resume.cc
          transplant.cc variable_match.cc verdict.cc warm_start.cc
  USES core io data model store)
