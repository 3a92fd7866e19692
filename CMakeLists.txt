cmake_minimum_required(VERSION 3.25)
project(shoal VERSION 0.1.0 LANGUAGES C CXX)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Python.cmake)
include(cmake/Carried.cmake)
include(cmake/Arrow.cmake)
include(cmake/Kafka.cmake)
include(cmake/ShoalLibrary.cmake)

add_subdirectory(proto)
foreach(folder base spec io net metrics data model evaluation rows variables store checkpoint stream
        member)
  add_subdirectory(lib/${folder})
endforeach()
foreach(folder master ps worker serve operator sdk cli python/native)
  add_subdirectory(${folder})
endforeach()

include(cmake/Completion.cmake)
include(cmake/Package.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
