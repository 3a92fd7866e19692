shoal_library(checkpoint USES base spec io data model variables store)
