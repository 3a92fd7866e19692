shoal_library(store USES base spec model rows variables)
