add_library(lurcher_spaces STATIC)
target_link_libraries(lurcher_spaces PRIVATE lurcher_support)
lurcher_embed(lurcher_spaces shipped_spaces FILES default.yaml lab.yaml lab-wide.yaml)
