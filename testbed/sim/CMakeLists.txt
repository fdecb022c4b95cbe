lurcher_library(sim SOURCES distance.cpp healthy_rates.cpp profile.cpp simulator.cpp
  PUBLIC lurcher_testbed)
lurcher_embed(lurcher_sim shipped_profiles FILES connectx6.yaml p2100.yaml)
