# find_package(shoal) gives the target shoal::shoal.
include(CMakeFindDependencyMacro)
find_dependency(absl)
include(${CMAKE_CURRENT_LIST_DIR}/shoalTargets.cmake)
