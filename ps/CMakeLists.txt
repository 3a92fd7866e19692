shoal_library(ps USES base spec io net model rows store checkpoint member)
