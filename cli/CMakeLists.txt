shoal_library(cli
  WITHOUT main.cc
  USES base spec io net data model evaluation checkpoint stream master ps worker serve operator sdk
  PRIVATE nlohmann_json::nlohmann_json CLI11::CLI11 PkgConfig::uchardet)
target_compile_definitions(shoal_cli PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")

add_executable(shoal main.cc)
target_link_libraries(shoal PRIVATE shoal_cli)
shoal_defaults(shoal)
install(TARGETS shoal)

# CMake would make room for the installed path with empty entries, and each of those means "look in
# the current folder". So the binary is built with both paths, and installing takes one away.
if(SHOAL_CARRIED_FROM AND NOT SKBUILD)
  set(installed $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/shoal)
  set_target_properties(shoal PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH "${SHOAL_CARRIED_FROM};${installed}")
  install(CODE "file(RPATH_SET NEW_RPATH [[${installed}]] FILE
                \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/shoal\")")
endif()
