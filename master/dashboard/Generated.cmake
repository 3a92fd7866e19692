# The sources that are made at build time: the embedded page, and TensorBoard's messages.
set(generated ${PROJECT_BINARY_DIR}/generated)

find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
# The page has these as one script, in this order.
set(scripts web/dom.js web/format.js web/timeline.js web/marks.js web/charts.js web/summary.js
            web/members.js web/partitions.js web/events.js web/model.js web/stream.js
            web/master.js web/scale.js web/main.js)
set(inputs embed.cmake web/page.html web/style.css ${scripts})
list(TRANSFORM inputs PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
add_custom_command(
  OUTPUT ${generated}/master/dashboard/assets.cc
  COMMAND ${CMAKE_COMMAND} -DCHART_JS=${CHART_JS} "-DSCRIPTS=${scripts}"
          -DOUTPUT=${generated}/master/dashboard/assets.cc -P embed.cmake
  DEPENDS ${inputs} ${CHART_JS}
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}
  VERBATIM)

set(tf_event ${generated}/master/dashboard/tf_event.pb.cc ${generated}/master/dashboard/tf_event.pb.h)
add_custom_command(
  OUTPUT ${tf_event}
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=${generated}
          ${CMAKE_CURRENT_LIST_DIR}/tf_event.proto
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/tf_event.proto)

set(dashboard_generated ${tf_event} ${generated}/master/dashboard/assets.cc)
