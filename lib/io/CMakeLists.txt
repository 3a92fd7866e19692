if(SHOAL_ARROW)
  set(unused s3_absent.cc)
  set(s3_libraries shoal_arrow CURL::libcurl OpenSSL::Crypto)
else()
  set(unused azure_storage.cc google_storage.cc object_store.cc s3.cc s3_client.cc
             s3_writer.cc)
endif()
shoal_library(io
  WITHOUT ${unused}
  USES base
  PRIVATE LibArchive::LibArchive ZLIB::ZLIB PkgConfig::isal PkgConfig::zstd ${s3_libraries})
