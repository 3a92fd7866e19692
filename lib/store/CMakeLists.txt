shoal_library(store
  SOURCES gradient_sums.cc ledger.cc partition.cc row_format.cc row_limits.cc shard.cc slab.cc
          store_config.cc table.cc variable_store.cc
  USES core model)
