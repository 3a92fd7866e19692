shoal_library(train
  SOURCES batch_runner.cc crowding.cc restraint.cc task_book.cc trainer.cc
  USES core io data model store client)
