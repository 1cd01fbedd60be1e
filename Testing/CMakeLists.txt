# The self-tests, run in the desktop application. The pytest suites beside this file need no Slicer: see run_tests.sh.
slicer_add_python_unittest(SCRIPT ${PROJECT_SOURCE_DIR}/INRRegistration/INRRegistration.py)
slicer_add_python_unittest(SCRIPT ${PROJECT_SOURCE_DIR}/MRUSBrainShift/MRUSBrainShift.py)
