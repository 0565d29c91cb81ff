find_package(pugixml CONFIG REQUIRED)

add_library(gradgate_report_samples STATIC samples.cpp)
target_include_directories(gradgate_report_samples PUBLIC .)
target_link_libraries(gradgate_report_samples PUBLIC gradgate_reports)

gradgate_test(reports SOURCES console_test.cpp json_test.cpp junit_test.cpp
              LINK gradgate_report_samples pugixml::pugixml)
gradgate_pytest(html)
