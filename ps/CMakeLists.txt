shoal_library(ps
  SOURCES batch_requests.cc chores.cc host.cc host_requests.cc memory.cc ps.cc request_check.cc
  USES core io net model store checkpoint client)
