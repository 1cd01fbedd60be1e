slicerMacroBuildScriptedModule(
  NAME INRRegistration
  SCRIPTS
    INRRegistration.py
    INRRegistrationLib/__init__.py
    INRRegistrationLib/demo.py
    INRRegistrationLib/logic.py
    INRRegistrationLib/panel.py
  RESOURCES
    Resources/Icons/INRRegistration.png
    Resources/Icons/INRRegistrationPhantom.png
  WITH_GENERIC_TESTS
  )
