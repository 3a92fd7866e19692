shoal_library(member USES base spec net metrics model)
