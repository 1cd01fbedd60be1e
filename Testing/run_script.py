"""Run a script as `Slicer --python-script` would, on slicer-core and the stand-ins, with the modules loaded."""

import argparse
import importlib
import sys
from pathlib import Path

from standins import application


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--additional-module-path", action="append", help="load these modules, not the checkout's")
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    application.start(tuple(options.additional_module_path or ()))

    # The script shares the console's namespace, in which Slicer has imported these.
    console = vars(sys.modules["__main__"])
    console.update({name: importlib.import_module(name) for name in ("slicer", "vtk", "qt", "ctk")})
    console.update(getNode=console["slicer"].util.getNode, __file__=str(options.script), __doc__=None)
    sys.argv = [str(options.script), *options.arguments]
    exec(compile(options.script.read_text(encoding="utf-8"), options.script, "exec"), console)


if __name__ == "__main__":
    main()
