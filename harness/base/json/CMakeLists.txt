find_package(nlohmann_json 3.11 CONFIG REQUIRED)
gradgate_library(json PUBLIC gradgate_base nlohmann_json::nlohmann_json)
