shoal_library(net
  USES base io
  PRIVATE Boost::headers ${CPPREST_LIBRARY} nlohmann_json::nlohmann_json
          OpenSSL::SSL OpenSSL::Crypto PkgConfig::grpc)
target_compile_options(shoal_net PRIVATE ${SHOAL_ASIO_WARNINGS})
