# Apache Arrow, for Parquet and object stores: the system's, or else the libraries that tools/fetch_arrow.sh takes
# from Apache's pyarrow wheel.
option(SHOAL_ARROW "Read Parquet and use object stores" ON)
set(SHOAL_PYARROW ${PROJECT_SOURCE_DIR}/build/arrow/pyarrow CACHE PATH "An unpacked pyarrow wheel")
if(NOT SHOAL_ARROW)
  return()
endif()

add_library(shoal_arrow INTERFACE)
find_package(Parquet QUIET)
if(Parquet_FOUND)
  target_link_libraries(shoal_arrow INTERFACE Parquet::parquet_shared)
  foreach(store S3 GCS Azure)  # In older releases they are parts of libarrow.
    find_package(Arrow${store} QUIET)
    string(TOLOWER arrow_${store}_shared library)
    target_link_libraries(shoal_arrow INTERFACE $<TARGET_NAME_IF_EXISTS:Arrow${store}::${library}>)
  endforeach()
  return()
endif()

# pip brings the wheel to a new folder each time. At the usual path, ccache knows it.
if(SKBUILD AND (IS_SYMLINK ${SHOAL_PYARROW} OR NOT EXISTS ${SHOAL_PYARROW}))
  shoal_find_python_package(pyarrow brought)
  cmake_path(GET SHOAL_PYARROW PARENT_PATH parent)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${brought} ${SHOAL_PYARROW} SYMBOLIC)
endif()
file(GLOB arrow_libraries ${SHOAL_PYARROW}/libparquet.so.* ${SHOAL_PYARROW}/libarrow_s3.so.*
     ${SHOAL_PYARROW}/libarrow_gcs.so.* ${SHOAL_PYARROW}/libarrow_azure.so.*
     ${SHOAL_PYARROW}/libarrow.so.*)
if(NOT arrow_libraries)
  message(FATAL_ERROR "There is no Arrow. Run tools/fetch_arrow.sh, or set -DSHOAL_ARROW=OFF.")
endif()
target_include_directories(shoal_arrow SYSTEM INTERFACE ${SHOAL_PYARROW}/include)
target_link_libraries(shoal_arrow INTERFACE ${arrow_libraries})
# The wheel's libparquet exports an OpenSSL of its own, so the system's must be loaded before it.
# CMake orders libraries as it likes, but puts options first.
add_link_options(
  LINKER:--push-state,--no-as-needed,${OPENSSL_SSL_LIBRARY},${OPENSSL_CRYPTO_LIBRARY},--pop-state)
shoal_carry(arrow ${SHOAL_PYARROW} ${arrow_libraries})
