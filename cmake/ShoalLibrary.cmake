# Gives a target the project's warnings and the precompiled third-party headers.
function(shoal_defaults target)
  target_compile_options(${target} PRIVATE ${SHOAL_WARNINGS})
  target_precompile_headers(${target} REUSE_FROM shoal_proto)
endfunction()

# Declares the one target of a folder. USES names the other folders' targets that it may include;
# tools/check_layers.py holds the sources to that list.
function(shoal_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  list(TRANSFORM arg_USES PREPEND shoal_)
  add_library(shoal_${name} STATIC ${arg_SOURCES})
  target_link_libraries(shoal_${name} PUBLIC shoal_proto ${arg_USES} PRIVATE ${arg_PRIVATE})
  shoal_defaults(shoal_${name})
endfunction()
