# The layers, each using only those above it in this file. None links a verbs library.
lurcher_library(space
  SOURCES space/clip.cpp space/domain.cpp space/knobs.cpp space/relief.cpp space/sampler.cpp
          space/space.cpp space/space_reader.cpp
  PUBLIC lurcher_testbed
  PRIVATE lurcher_spaces)

lurcher_library(judge
  SOURCES judge/baseline.cpp judge/calibration.cpp judge/demand.cpp judge/examiner.cpp
          judge/judge.cpp judge/pauses.cpp judge/progress.cpp judge/runner.cpp judge/sharing.cpp
          judge/verdict.cpp judge/wire.cpp
  PUBLIC lurcher_space)

lurcher_library(minimiser
  SOURCES minimiser/derive.cpp minimiser/merge.cpp minimiser/minimiser.cpp
          minimiser/oracle.cpp minimiser/probes.cpp minimiser/products.cpp minimiser/reducer.cpp
          minimiser/survey.cpp
  PUBLIC lurcher_judge)

lurcher_library(diagnosis
  SOURCES diagnosis/changes.cpp diagnosis/diagnosis.cpp diagnosis/diagnostician.cpp
          diagnosis/location.cpp diagnosis/path_survey.cpp diagnosis/paths.cpp
          diagnosis/remedies.cpp diagnosis/routes.cpp diagnosis/suspects.cpp
          diagnosis/traffic_signs.cpp
  PUBLIC lurcher_judge)

lurcher_library(anneal
  SOURCES anneal/annealer.cpp anneal/axes.cpp anneal/baselines.cpp anneal/chain.cpp
          anneal/guides.cpp anneal/hill.cpp anneal/moves.cpp anneal/price.cpp anneal/strategy.cpp
          anneal/terrain.cpp
  PUBLIC lurcher_space)

lurcher_library(campaign
  SOURCES campaign/campaign.cpp campaign/finding.cpp campaign/investigator.cpp
          campaign/journal.cpp campaign/measure.cpp campaign/notes.cpp campaign/recorder.cpp
          campaign/check.cpp campaign/known.cpp campaign/replay.cpp campaign/settings.cpp
  PUBLIC lurcher_anneal lurcher_diagnosis lurcher_minimiser
  PRIVATE SQLiteCpp)

lurcher_library(doctor
  SOURCES doctor/checkup_output.cpp doctor/doctor.cpp doctor/needs.cpp
  PUBLIC lurcher_space)
