if(SHOAL_ARROW)
  set(s3_sources s3.cc s3_exclusive_put.cc)
  set(s3_libraries shoal_arrow CURL::libcurl OpenSSL::Crypto)
else()
  set(s3_sources s3_absent.cc)
endif()
shoal_library(io
  SOURCES any_file_system.cc byte_stream.cc codecs.cc file_system.cc local_file_system.cc ${s3_sources}
  USES core
  PRIVATE ZLIB::ZLIB PkgConfig::zstd ${s3_libraries})
