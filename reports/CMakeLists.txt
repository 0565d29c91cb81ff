find_package(nlohmann_json 3.11 CONFIG REQUIRED)
gradgate_library(reports SOURCES codec.cpp console.cpp findings.cpp json.cpp report.cpp text.cpp
                 PUBLIC gradgate_harness nlohmann_json::nlohmann_json)
