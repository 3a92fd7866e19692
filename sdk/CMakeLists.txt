# What users link: libshoal.so, its headers, and the CMake package that finds them.
shoal_library(sdk
  USES base spec io net data model variables checkpoint member master ps worker serve operator
  PRIVATE nlohmann_json::nlohmann_json)

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/shoal/*.h)
add_library(shoal_shared SHARED $<TARGET_OBJECTS:shoal_sdk>)
target_sources(shoal_shared INTERFACE FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include
               FILES ${public_headers})
target_link_libraries(shoal_shared PUBLIC absl::status absl::statusor PRIVATE shoal_sdk)
target_compile_features(shoal_shared INTERFACE cxx_std_20)
target_link_options(shoal_shared PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(shoal_shared PROPERTIES OUTPUT_NAME shoal EXPORT_NAME shoal
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/shoal)
write_basic_package_version_file(shoalConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS shoal_shared EXPORT shoalTargets FILE_SET HEADERS)
install(EXPORT shoalTargets NAMESPACE shoal:: DESTINATION ${package})
install(FILES shoalConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/shoalConfigVersion.cmake
        DESTINATION ${package})
