shoal_library(worker USES base spec io net data model store member)
