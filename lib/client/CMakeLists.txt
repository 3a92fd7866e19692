shoal_library(client
  SOURCES attendance.cc exchange.cc master_link.cc narrow_wire.cc presence.cc ps_caller.cc
          session.cc
  USES core data model net)
