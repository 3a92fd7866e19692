shoal_library(api
  SOURCES auc.cc client.cc client_gates.cc connection.cc conversions.cc estimator.cc gradients.cc
          hooks.cc loop.cc model_server.cc model_variables.cc program.cc reader.cc remote_model.cc
          restore_together.cc saved.cc tape.cc variable.cc worker.cc write.cc
  USES core io net data model checkpoint client train predict
  PRIVATE nlohmann_json::nlohmann_json)
