shoal_library(variables USES base spec model rows)
