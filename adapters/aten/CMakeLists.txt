add_library(gradgate_aten STATIC directions.cpp resident.cpp tensor.cpp)
gradgate_expose_folder(gradgate_aten)
target_link_libraries(gradgate_aten PUBLIC gradgate_subject)
gradgate_precompiled(gradgate_aten subject)
