# The listener needs <linux/tcp.h>, which clashes with the <netinet/tcp.h> that Boost includes,
# and cpprestsdk's macros break libcurl's header.
shoal_library(net
  WITHOUT curl_client.cc rpc_listener.cc
  WITH curl_client.cc rpc_listener.cc
  USES base io
  PRIVATE Boost::headers ${CPPREST_LIBRARY} CURL::libcurl nlohmann_json::nlohmann_json
          OpenSSL::SSL OpenSSL::Crypto PkgConfig::grpc)
target_compile_options(shoal_net PRIVATE ${SHOAL_ASIO_WARNINGS})
