shoal_library(cli
  SOURCES command_line.cc commands.cc completion.cc generate.cc init.cc job_client.cc
          manifest.cc model_commands.cc models.cc progress.cc role_commands.cc run.cc
          status_commands.cc validate.cc
  USES core io net data model checkpoint client predict master ps worker operator
  PRIVATE nlohmann_json::nlohmann_json CLI11::CLI11)
set_source_files_properties(command_line.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS SHOAL_VERSION="${PROJECT_VERSION}")

add_executable(shoal main.cc)
target_link_libraries(shoal PRIVATE shoal_cli)
shoal_defaults(shoal)
install(TARGETS shoal)
