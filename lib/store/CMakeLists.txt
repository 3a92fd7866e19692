shoal_library(store
  SOURCES gradient_sums.cc ledger.cc narrow_rows.cc partition.cc row_format.cc row_index.cc
          row_limits.cc shard.cc slab.cc step_sums.cc store_config.cc table.cc variable_store.cc
  USES core data model)
