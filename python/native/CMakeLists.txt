# shoal._native: for a wheel, or else in place in python/shoal.
if(NOT Python_FOUND)
  return()
endif()

# Through a link the headers have one path wherever pip has put them, which ccache needs.
shoal_find_python_package(nanobind nanobind)
file(CREATE_LINK ${nanobind}/include ${PROJECT_BINARY_DIR}/nanobind SYMBOLIC)

# It keeps to the stable ABI, so one build serves every Python from 3.11 on. What of nanobind cannot
# do so is in the package nanobind-backend.
shoal_units(units .)
Python_add_library(shoal_native MODULE ${units})
set_target_properties(shoal_native PROPERTIES SUFFIX .abi3.so)
target_compile_definitions(shoal_native PRIVATE SHOAL_VERSION="${PROJECT_VERSION}"
  Py_LIMITED_API=0x030B0000 NB_BACKEND_MODULE=nanobind_backend NB_BACKEND_PYPI=nanobind-backend)
target_include_directories(shoal_native SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/nanobind)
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

# All is within the package, so it works wherever pip puts that.
set_target_properties(shoal PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(shoal_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS shoal DESTINATION shoal/bin COMPONENT wheel)
install(TARGETS shoal_native DESTINATION shoal COMPONENT wheel)
install(FILES ../_shoal_command.py DESTINATION . COMPONENT wheel)
file(GLOB_RECURSE notices ${nanobind}-*/LICENSE*)
install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/nanobind COMPONENT wheel)
