shoal_library(evaluation USES base spec io data model)
