include(dashboard/Generated.cmake)
shoal_library(master
  WITH ${dashboard_generated}
  USES base spec io net metrics data model evaluation variables store checkpoint stream
  PRIVATE OpenSSL::Crypto)
