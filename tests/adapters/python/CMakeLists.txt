if(TARGET gradgate_python)
  gradgate_pytest(python)
endif()
