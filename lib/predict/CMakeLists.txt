shoal_library(predict
  SOURCES inventory.cc predictor.cc saved_model.cc saved_variable.cc
  USES core io data model store checkpoint
  PRIVATE OpenSSL::Crypto)
