# The layers, each using only those above it in this file. None links a verbs library.
lurcher_library(space
  SOURCES space/clip.cpp space/domain.cpp space/relief.cpp space/sampler.cpp space/space.cpp
          space/space_reader.cpp
  PUBLIC lurcher_testbed
  PRIVATE lurcher_spaces)
