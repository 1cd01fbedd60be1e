# Ships both packages beside the modules. A new .py file needs no entry; any other kind of file needs a pattern here.
file(GLOB_RECURSE PACKAGE_SCRIPTS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
  neuralreg/*.py
  neuralreg_slicer/*.py
  )
file(GLOB_RECURSE PACKAGE_RESOURCES RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
  neuralreg/py.typed
  neuralreg/*.html
  neuralreg/*.css
  neuralreg/*.npz
  )

slicerMacroBuildScriptedModule(
  NAME NeuralRegistrationPackages
  SCRIPTS ${PACKAGE_SCRIPTS}
  RESOURCES ${PACKAGE_RESOURCES}
  )
