lurcher_library(support
  SOURCES child_process.cpp command_words.cpp document.cpp file_descriptor.cpp files.cpp interrupt.cpp
          json_message.cpp line_channel.cpp plain_text.cpp quantity.cpp text.cpp yaml.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE yaml-cpp)
