shoal_library(data
  SOURCES batch.cc dataset.cc decoder.cc delimited_scanner.cc dialect.cc file_list.cc holdout.cc
          indexer.cc key_set.cc record_stream.cc task_plan.cc task_reader.cc
  USES core io
  PRIVATE FastFloat::fast_float)
