if(SHOAL_ARROW)
  set(unused formats/arrow/arrow_absent.cc)
  set(arrow_library shoal_arrow)
else()
  file(GLOB unused RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} formats/arrow/*.cc)
  list(REMOVE_ITEM unused formats/arrow/arrow_absent.cc)
endif()
shoal_library(data
  WITHOUT ${unused}
  USES base spec io
  PRIVATE FastFloat::fast_float nlohmann_json::nlohmann_json ${arrow_library})
