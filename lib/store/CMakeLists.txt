shoal_library(store SOURCES ledger.cc partition.cc slab.cc store_config.cc table.cc USES core model)
