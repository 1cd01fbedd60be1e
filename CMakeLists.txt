cmake_minimum_required(VERSION 3.20...3.28 FATAL_ERROR)

project(NeuralRegistration)

# example.org/OWNER is a placeholder. Before publishing, put the repository's address here and in
# Resources/NeuralRegistration.json. The catalog reads these lines as text, so the addresses can hold no variable.
set(EXTENSION_HOMEPAGE "https://example.org/OWNER/SlicerNeuralRegistration")
set(EXTENSION_CONTRIBUTORS "NeuralRegistration contributors")
set(EXTENSION_DESCRIPTION "Deformable registration with implicit neural representations, with a map of its uncertainty.")
set(EXTENSION_ICONURL "https://example.org/OWNER/SlicerNeuralRegistration/raw/main/Resources/NeuralRegistration.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/OWNER/SlicerNeuralRegistration/raw/main/Resources/Screenshots/overlay.png")
set(EXTENSION_DEPENDS PyTorch)
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(src)
add_subdirectory(INRRegistration)
add_subdirectory(MRUSBrainShift)
if(BUILD_TESTING)
  add_subdirectory(Testing)
endif()

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
