shoal_library(master
  SOURCES all_reduce.cc commit.cc coordinator.cc coordinator_commits.cc
          coordinator_orders.cc coordinator_source.cc coordinator_status.cc desk.cc event_log.cc
          gates.cc history.cc
          journal.cc lane_dealer.cc master.cc membership.cc meter.cc metrics.cc openapi.cc
          placement.cc rest.cc save_attempt.cc sharing.cc stage.cc task_queue.cc
  USES core io net metrics data model store checkpoint)
add_subdirectory(autoscale)
add_subdirectory(dashboard)
