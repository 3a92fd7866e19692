shoal_library(train
  SOURCES batch_runner.cc task_book.cc trainer.cc
  USES core io data model client)
