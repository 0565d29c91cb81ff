find_package(pugixml CONFIG REQUIRED)

# The page's parts become one string in page.h. Each is known to those after it by its name, as @page_css@.
foreach(part elements.js plots.js details.js matrix.js page.css page.html)
  string(MAKE_C_IDENTIFIER ${part} variable)
  file(READ page/${part} text)
  string(CONFIGURE "${text}" ${variable} @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
endforeach()
configure_file(page/page.h.in page.h @ONLY)

gradgate_library(reports HEADER cold PUBLIC gradgate_json gradgate_verdict PRIVATE pugixml::pugixml)
target_include_directories(gradgate_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
