shoal_library(client
  SOURCES attendance.cc exchange.cc master_link.cc member_metrics.cc presence.cc ps_caller.cc
          session.cc wire.cc
  USES core data model net metrics)
