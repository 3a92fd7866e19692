if(SHOAL_ARROW)
  set(unused results/parquet_absent.cc)
  set(arrow_library shoal_arrow)
else()
  set(unused results/parquet_writer.cc export/parquet.cc)
endif()
shoal_library(serve
  WITHOUT ${unused}
  USES base spec io net metrics data model evaluation variables rows store checkpoint
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto shoal_onnx ${arrow_library})
target_compile_definitions(shoal_serve PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")
target_include_directories(shoal_serve SYSTEM PRIVATE ${HNSWLIB_INCLUDE_DIR})
