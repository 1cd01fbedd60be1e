"""The script that Slicer is given. It waits for the start-up to end, and exits whatever happens."""

import faulthandler
import json
import os
import sys
import traceback

import qt
import slicer


def start_walkthroughs():
    faulthandler.enable(sys.__stderr__)  # so that a crash says where it happened
    try:
        request = json.loads(os.environ["NEURALREG_WALKTHROUGHS"])
        sys.path.append(request["testing"])
        from walkthroughs.runner import run_all

        run_all(request["names"], request["folder"])
    except BaseException:
        traceback.print_exc()
        slicer.util.exit(1)
    else:
        slicer.util.exit(0)


qt.QTimer.singleShot(0, start_walkthroughs)
