shoal_library(serve
  USES base spec io net metrics data model variables store checkpoint
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto shoal_onnx)
