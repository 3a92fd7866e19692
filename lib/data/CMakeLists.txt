if(SHOAL_ARROW)
  set(unused formats/parquet_absent.cc)
  set(parquet_library shoal_arrow)
else()
  set(unused formats/parquet.cc)
endif()
shoal_library(data
  WITHOUT ${unused}
  USES base spec io
  PRIVATE FastFloat::fast_float PkgConfig::isal nlohmann_json::nlohmann_json ${parquet_library})
