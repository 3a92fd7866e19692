shoal_library(client
  SOURCES attendance.cc exchange.cc master_link.cc ps_caller.cc
  USES core data model net)
