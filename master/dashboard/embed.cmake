# Writes OUTPUT, which defines what assets.h declares.
set(source "#include \"master/dashboard/assets.h\"\n")

function(embed name)
  set(text "")
  foreach(file ${ARGN})
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  string(APPEND source "constinit const char* const shoal::${name} = R\"embedded(${text})embedded\";\n")
  set(source "${source}" PARENT_SCOPE)
endfunction()

embed(kPageMarkup web/page.html)
embed(kPageStyle web/style.css)
embed(kPageScript ${SCRIPTS})
embed(kChartLibrary ${CHART_JS})
file(WRITE ${OUTPUT} "${source}")
