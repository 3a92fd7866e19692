shoal_library(core
  SOURCES autoscale.cc clock.cc encoding.cc epoch_shape.cc job_status.cc log.cc member_name.cc
          model_rules.cc optimizer_rules.cc process.cc proto_json.cc random.cc spec.cc
          spec_rules.cc status.cc tensor.cc text.cc thread_pool.cc variable_shape.cc yaml.cc
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::utf8proc spdlog::spdlog yaml-cpp)
