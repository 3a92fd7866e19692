target_sources(shoal_master PRIVATE autoscaler.cc gauge.cc stragglers.cc worker_search.cc)
