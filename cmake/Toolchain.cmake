set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_UNOPTIMIZED "-DNDEBUG")

# The same objects go into the binary and into libshoal.so, whose functions nobody replaces.
add_compile_options(-fPIC -fno-semantic-interposition)

# A fused multiply-add rounds differently, so only a kernel that asks for one may get it.
add_compile_options(-ffp-contract=off)
set(SHOAL_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror)
# GCC takes each source that a unit includes for a header, where a class may not use local types.
list(APPEND SHOAL_WARNINGS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# From release 13 on it takes any reference that a call returns for one into a temporary argument.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  list(APPEND SHOAL_WARNINGS -Wno-dangling-reference)
endif()

set(SHOAL_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")
if(SHOAL_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG")
  add_compile_options(-fsanitize=${SHOAL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHOAL_SANITIZE})
endif()
if(SHOAL_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Beside a shared ASan, GCC's shared UBSan ignores log_path.
  add_link_options(-static-libasan -static-libubsan)
  # Instrumented code draws false alarms from GCC's flow analysis.
  list(APPEND SHOAL_WARNINGS -Wno-maybe-uninitialized)
  # Asio has fences, which ThreadSanitizer passes over. It has the locks that matter too.
  set(SHOAL_ASIO_WARNINGS -Wno-tsan)
endif()
if(SHOAL_SANITIZE STREQUAL thread)
  # With GCC's own macro, protobuf's headers give map fields another layout than its library has.
  add_compile_options(-U__SANITIZE_THREAD__ -DSHOAL_THREAD_SANITIZER)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # With these settings one cache serves every checkout, precompiled headers included.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(LINKER:--as-needed)
