# Gives a target the project's warnings and the precompiled third-party headers.
function(shoal_defaults target)
  target_compile_options(${target} PRIVATE ${SHOAL_WARNINGS})
  target_precompile_headers(${target} REUSE_FROM shoal_proto)
endfunction()

# Sets `result` to one translation unit for each folder at or below `folder`. A unit includes all of
# its folder's sources but those after WITHOUT, so the compiler and the linter read the headers once
# for the lot. CMake's own unity files hold absolute paths, which would keep checkouts from sharing
# a ccache.
function(shoal_units result folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "WITHOUT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
       ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cc)
  list(REMOVE_ITEM sources ${arg_WITHOUT} "")
  set(units "")
  foreach(source ${sources})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
    cmake_path(GET path PARENT_PATH parent)
    set(unit ${PROJECT_BINARY_DIR}/units/${parent}.cc)
    list(APPEND units ${unit})
    string(APPEND text_of_${unit} "#include <${path}>  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit ${units})
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text_of_${unit}}")
  endforeach()
  set(${result} ${units} PARENT_SCOPE)
endfunction()

# Declares the one target of a folder, from all its sources but those after WITHOUT, and any after
# WITH. USES names the other folders' targets that it may include; tools/check_layers.py holds the
# sources to that list.
function(shoal_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "WITH;WITHOUT;USES;PRIVATE")
  list(TRANSFORM arg_USES PREPEND shoal_)
  shoal_units(units . WITHOUT ${arg_WITHOUT})
  add_library(shoal_${name} STATIC ${units} ${arg_WITH})
  target_link_libraries(shoal_${name} PUBLIC shoal_proto ${arg_USES} PRIVATE ${arg_PRIVATE})
  shoal_defaults(shoal_${name})
endfunction()
