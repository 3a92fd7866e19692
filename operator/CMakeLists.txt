shoal_library(operator
  SOURCES local_job.cc local_processes.cc master_client.cc reconciler.cc run_folder.cc
          tls_folder.cc
          kubernetes/api.cc kubernetes/cache.cc kubernetes/election.cc kubernetes/events.cc
          kubernetes/fleet.cc kubernetes/informer.cc kubernetes/job_controller.cc
          kubernetes/job_pods.cc kubernetes/job_record.cc kubernetes/job_services.cc
          kubernetes/metrics.cc kubernetes/object.cc kubernetes/operator.cc kubernetes/pod.cc
          kubernetes/pod_spec.cc kubernetes/shoal_job.cc kubernetes/work_queue.cc
  USES core io net metrics checkpoint
  PRIVATE nlohmann_json::nlohmann_json ${PROMETHEUS_LIBRARY})
