slicerMacroBuildScriptedModule(
  NAME MRUSBrainShift
  SCRIPTS
    MRUSBrainShift.py
    MRUSBrainShiftLib/__init__.py
    MRUSBrainShiftLib/demo.py
    MRUSBrainShiftLib/logic.py
    MRUSBrainShiftLib/panel.py
  RESOURCES
    Resources/Icons/MRUSBrainShift.png
    Resources/Icons/MRUSBrainShiftPhantom.png
  WITH_GENERIC_TESTS
  )
