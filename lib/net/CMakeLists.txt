shoal_library(net
  SOURCES access.cc address.cc certificates.cc http.cc http_client.cc http_seats.cc http_server.cc
          parcel.cc rpc_client.cc rpc_door.cc rpc_opening.cc rpc_server.cc rpc_wire.cc token.cc
  USES core io
  PRIVATE Boost::headers ${CPPREST_LIBRARY} nlohmann_json::nlohmann_json
          OpenSSL::SSL OpenSSL::Crypto PkgConfig::grpc)
set_source_files_properties(http_client.cc http_server.cc
  PROPERTIES COMPILE_OPTIONS "${SHOAL_ASIO_WARNINGS}")
