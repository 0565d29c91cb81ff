add_library(gradgate_aten STATIC courses.cpp resident.cpp tensor.cpp)
gradgate_expose_folder(gradgate_aten)
target_link_libraries(gradgate_aten PUBLIC gradgate_core)
gradgate_precompiled_std(gradgate_aten)
