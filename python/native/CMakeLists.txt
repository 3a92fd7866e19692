# shoal._native: for a wheel, or else in place in python/shoal.
if(NOT Python_FOUND)
  return()
endif()

# Through a link the headers have one path wherever pip has put them, which ccache needs.
shoal_find_python_package(pybind11 pybind11)
file(CREATE_LINK ${pybind11}/include ${PROJECT_BINARY_DIR}/pybind11 SYMBOLIC)

shoal_units(units .)
Python_add_library(shoal_native MODULE WITH_SOABI ${units})
target_compile_definitions(shoal_native PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")
target_include_directories(shoal_native SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/pybind11)
target_compile_options(shoal_native PRIVATE ${SHOAL_WARNINGS} -fvisibility=hidden)
target_link_libraries(shoal_native PRIVATE shoal_cli shoal_sdk absl::cord)
# It shares a process with other people's libraries, so it shows them none of its symbols.
target_link_options(shoal_native PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions)
set_target_properties(shoal_native PROPERTIES OUTPUT_NAME _native)
if(NOT SKBUILD)
  set_target_properties(shoal_native PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/shoal)
  return()
endif()

# The binary goes beside the environment's Python, and the carried libraries into its lib/shoal. The
# module is in lib/python3.N/site-packages/shoal, or after `pip install --target` in shoal.
set_target_properties(shoal PROPERTIES INSTALL_RPATH $ORIGIN/../lib/shoal)
set_target_properties(shoal_native PROPERTIES
                      INSTALL_RPATH "$ORIGIN/../lib/shoal;$ORIGIN/../../../../lib/shoal")
install(TARGETS shoal DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
install(TARGETS shoal_native DESTINATION shoal COMPONENT wheel)
