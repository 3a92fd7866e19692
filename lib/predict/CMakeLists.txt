shoal_library(predict
  SOURCES inventory.cc predictor.cc saved_model.cc saved_variable.cc
          export/description.cc export/export.cc export/new_folder.cc export/onnx_features.cc
          export/onnx_graph.cc export/onnx_network.cc export/onnx_table.cc export/safetensors.cc
          export/text.cc export/variables.cc
          serve/follower.cc serve/json_records.cc serve/metrics.cc serve/openapi.cc
          serve/responder.cc serve/routes.cc serve/served_model.cc serve/server.cc
  USES core io net metrics data model store checkpoint
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto shoal_onnx)
