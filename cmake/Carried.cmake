# Libraries that Debian 12 lacks, or has too old, come from their makers' wheels. They are installed
# with Shoal, where no other program finds them, so that nothing depends on the checkout.

# `package` is the folder of the wheel's Python package, beside which its notices lie.
function(shoal_carry name package)
  file(REAL_PATH ${package} real)
  file(GLOB_RECURSE notices ${real}-*/LICENSE* ${real}-*/NOTICE*)
  if(SKBUILD)
    install(FILES ${ARGN} DESTINATION shoal/lib COMPONENT wheel)
    install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${name} COMPONENT wheel)
  else()
    install(FILES ${ARGN} DESTINATION ${CMAKE_INSTALL_LIBDIR}/shoal)
    install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${name})
  endif()
  cmake_path(GET ARGV2 PARENT_PATH folder)
  set(SHOAL_CARRIED_FROM ${SHOAL_CARRIED_FROM} ${folder} PARENT_SCOPE)
  set(CMAKE_INSTALL_RPATH $ORIGIN/shoal $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/shoal PARENT_SCOPE)
endfunction()
