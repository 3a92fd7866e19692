shoal_library(master
  SOURCES commit.cc coordinator.cc coordinator_commits.cc coordinator_orders.cc
          coordinator_status.cc event_log.cc lane_dealer.cc master.cc membership.cc meter.cc
          placement.cc rest.cc save_attempt.cc stage.cc task_queue.cc
  USES core io net data model store checkpoint)
