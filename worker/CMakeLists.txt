shoal_library(worker USES base spec io net data model evaluation store checkpoint stream member)
