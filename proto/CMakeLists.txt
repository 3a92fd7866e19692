set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

foreach(name checkpoint control data evaluation kubernetes model program ps rule spec status
        stored_file stream tf_example variables)
  set(outputs ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=${generated}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
    DEPENDS ${name}.proto)
  list(APPEND sources ${outputs})
endforeach()

add_library(shoal_proto STATIC ${sources})
target_include_directories(shoal_proto PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(shoal_proto SYSTEM PUBLIC ${generated})
target_link_libraries(shoal_proto PUBLIC
  protobuf::libprotobuf Threads::Threads absl::cleanup absl::flat_hash_map absl::flat_hash_set
  absl::status absl::statusor absl::str_format absl::strings absl::time)
target_precompile_headers(shoal_proto PRIVATE
  <algorithm> <chrono> <functional> <map> <memory> <mutex> <optional> <span> <string> <vector>
  <absl/container/flat_hash_map.h> <absl/status/statusor.h> <absl/strings/str_format.h>
  <absl/time/time.h> <google/protobuf/generated_message_reflection.h> <google/protobuf/message.h>)

# ONNX's own definition, compiled here so that the binary needs no libonnx. Its package is renamed,
# because PyTorch and the Python package onnx may bring those messages into the same process.
file(READ ${ONNX_INCLUDE_DIR}/onnx/onnx.proto definition)
string(REPLACE "package onnx;" "package shoal.onnx;" definition "${definition}")
file(GENERATE OUTPUT ${generated}/proto/onnx.proto CONTENT "${definition}")
add_custom_command(
  OUTPUT ${generated}/proto/onnx.pb.cc ${generated}/proto/onnx.pb.h
  COMMAND protobuf::protoc -I${generated} --cpp_out=${generated} ${generated}/proto/onnx.proto
  DEPENDS ${generated}/proto/onnx.proto)
add_library(shoal_onnx STATIC ${generated}/proto/onnx.pb.cc)
target_link_libraries(shoal_onnx PUBLIC shoal_proto)
