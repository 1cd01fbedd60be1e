"""Loading torch and an engine while the images are read."""

from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module

from neuralreg.runtime.devices import choose_device
from neuralreg.workflows.timings import Timings


def start_loading(module: str, device: str, timings: Timings) -> Future[str]:
    """Import on a second thread, and give the chosen device. An input that is refused meanwhile is not held up."""

    def load() -> str:
        with timings.of("importing_torch"):
            chosen = choose_device(device)
            import_module(module)
        return chosen

    pool = ThreadPoolExecutor(1)
    loading = pool.submit(load)
    pool.shutdown(wait=False)
    return loading
