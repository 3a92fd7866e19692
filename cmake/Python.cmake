# The Python that shoal._native is built for: pip's, or else the one that `make test` sets up. Other
# builds need none.
if(NOT SKBUILD)
  set(venv ${PROJECT_SOURCE_DIR}/build/venv)
  file(GLOB has_nanobind CONFIGURE_DEPENDS ${venv}/lib/*/site-packages/nanobind-*)
  if(NOT has_nanobind OR SHOAL_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
    return()
  endif()
  set(Python_EXECUTABLE ${venv}/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

function(shoal_find_python_package name variable)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import ${name}; print(${name}.__path__[0])"
                  OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()
