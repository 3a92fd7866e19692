shoal_library(rows USES base)
