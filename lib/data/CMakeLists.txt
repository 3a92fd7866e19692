if(SHOAL_ARROW)
  set(parquet_source formats/parquet.cc)
  set(parquet_library shoal_arrow)
else()
  set(parquet_source formats/parquet_absent.cc)
endif()
shoal_library(data
  SOURCES batch.cc data_copy.cc dataset.cc decoder.cc features.cc file_list.cc fingerprint.cc
          histogram.cc holdout.cc indexer.cc key_set.cc outliers.cc record_stream.cc scales.cc
          sparse_values.cc spread.cc survey.cc surveyed_column.cc task_plan.cc
          task_reader.cc transformer.cc value_scaler.cc values.cc
          input_order.cc
          formats/delimited.cc formats/delimited_scanner.cc formats/dialect.cc formats/json_lines.cc
          formats/row_builder.cc formats/rows.cc formats/sparse.cc formats/tfrecord.cc
          ${parquet_source}
  USES core io
  PRIVATE FastFloat::fast_float PkgConfig::isal nlohmann_json::nlohmann_json ${parquet_library})
