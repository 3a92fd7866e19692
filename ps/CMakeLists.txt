shoal_library(ps USES base spec io net model store checkpoint member)
