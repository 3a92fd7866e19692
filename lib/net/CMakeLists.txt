# The listener needs <linux/tcp.h>, which clashes with the <netinet/tcp.h> that Boost includes.
shoal_library(net
  WITHOUT rpc_listener.cc
  WITH rpc_listener.cc
  USES base io
  PRIVATE Boost::headers ${CPPREST_LIBRARY} CURL::libcurl nlohmann_json::nlohmann_json
          OpenSSL::SSL OpenSSL::Crypto PkgConfig::grpc)
target_compile_options(shoal_net PRIVATE ${SHOAL_ASIO_WARNINGS})
