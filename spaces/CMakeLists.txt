add_library(lurcher_spaces STATIC)
target_link_libraries(lurcher_spaces PRIVATE lurcher_support)
lurcher_embed(lurcher_spaces shipped_spaces
  FILES acceptance.yaml default.yaml incast.yaml lab.yaml lab-wide.yaml memory.yaml rpc.yaml
        storage.yaml training.yaml)
