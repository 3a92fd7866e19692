# librdkafka. Kafka 4 refuses every SCRAM login by a release before 2.6.1, so an older one only
# lends its header, and the library comes from Confluent's wheel.
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0)
if(rdkafka_VERSION VERSION_GREATER_EQUAL 2.6.1)
  return()
endif()

if(SKBUILD)
  shoal_find_python_package(confluent_kafka confluent_kafka)
else()
  set(confluent_kafka ${PROJECT_SOURCE_DIR}/build/rdkafka/confluent_kafka)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tools/requirements.txt)
  execute_process(COMMAND tools/fetch_wheel.sh confluent-kafka build/rdkafka
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()
file(GLOB rdkafka_library ${confluent_kafka}.libs/librdkafka*)
set_target_properties(PkgConfig::rdkafka PROPERTIES INTERFACE_LINK_LIBRARIES ${rdkafka_library})
shoal_carry(librdkafka ${confluent_kafka} ${rdkafka_library})
