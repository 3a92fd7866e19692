# The notices that are installed with the binary, and the Debian package of all that is installed.

# Debian's packages whose code is compiled into the binary, and so whose notices go with it. Boost's
# licence asks for none.
set(compiled_in libjs-chart.js libcli11-dev libfast-float-dev libfmt-dev libhnswlib-dev
                libonnx-dev libspdlog-dev libxxhash-dev nlohmann-json3-dev)
file(READ ${CMAKE_CURRENT_LIST_DIR}/copyright copyright)
foreach(package ${compiled_in})
  set(notice "Its notice comes with its source.\n")
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(READ /usr/share/doc/${package}/copyright notice)
  endif()
  string(APPEND copyright "\n======== ${package} ========\n\n${notice}")
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/copyright "${copyright}")
if(SKBUILD)
  install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION ${SKBUILD_METADATA_DIR}/licenses
          COMPONENT wheel)
  return()
endif()
install(FILES ${PROJECT_BINARY_DIR}/copyright LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_SOURCE_DIR}/build/dist)
set(CPACK_PACKAGE_CONTACT "The Shoal project" CACHE STRING "The Debian package's Maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "elastic training of models with huge embedding tables")
set(CPACK_PACKAGE_DESCRIPTION
    "Trains click, ranking and recommendation models on workers and parameter
servers that may come and go, and predicts with, serves and exports them.
This package has the command, and the C++ library with its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, libabsl-dev")
include(CPack)
