target_sources(shoal_master PRIVATE page.cc reporter.cc)
