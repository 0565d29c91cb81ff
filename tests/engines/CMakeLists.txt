# Runs the test NAME under the validation layer, whose objections become errors.
function(gradgate_validate_vulkan name)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION
                       "GRADGATE_VULKAN_VALIDATION=set:1;LP_NUM_THREADS=set:0;OMP_NUM_THREADS=set:1;RC_PARAMS=set:seed=1")
endfunction()

if(TARGET gradgate_vulkan)
  gradgate_test(vulkan_device SOURCES vulkan_device.cpp LINK gradgate_vulkan)
  target_include_directories(test_vulkan_device SYSTEM PRIVATE
                             $<TARGET_PROPERTY:gradgate_volk,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(test_vulkan_device PRIVATE VK_NO_PROTOTYPES)
  gradgate_embed_shader(test_vulkan_device increment increment.comp)
  gradgate_validate_vulkan(vulkan_device)
endif()

if(TARGET gradgate_bridge)
  find_package(rapidcheck CONFIG REQUIRED)
  gradgate_test(engines SOURCES caches.cpp comparison.cpp functions.cpp kernels.cpp operators.cpp residency.cpp
                LINK gradgate_bridge rapidcheck)
  gradgate_precompiled_torch(test_engines)
  if(TARGET gradgate_vulkan)
    set_source_files_properties(comparison.cpp PROPERTIES COMPILE_DEFINITIONS GRADGATE_VULKAN)
  endif()
  gradgate_validate_vulkan(engines)
endif()
