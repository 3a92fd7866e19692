shoal_library(ps
  SOURCES chores.cc host.cc host_requests.cc ps.cc request_check.cc
  USES core io net model store checkpoint client)
