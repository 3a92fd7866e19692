shoal_library(checkpoint
  SOURCES output.cc record_file.cc resume.cc
  USES core io data)
