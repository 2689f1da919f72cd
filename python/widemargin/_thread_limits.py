"""Makes `threadpoolctl.threadpool_limits` apply to the solver's threads.

This loads with the package, so it imports the core, and with it NumPy, only when called.
"""

import threadpoolctl

import widemargin
from widemargin import _native


class _Controller(threadpoolctl.LibController):
    user_api = "widemargin"
    internal_api = "widemargin"
    filename_prefixes = ("_native",)
    check_symbols = ("widemargin_thread_limit",)

    def get_num_threads(self) -> int:
        from widemargin.core.runtime import default_threads

        return default_threads()

    def set_num_threads(self, num_threads: int) -> None:
        from widemargin.core.runtime import unlimited_threads

        # A limit is lifted by setting the old number. Storing that would pin it for good.
        _native.set_thread_limit(num_threads if 0 < num_threads < unlimited_threads() else 0)

    def get_version(self) -> str:
        return widemargin.__version__


def register() -> None:
    threadpoolctl.register(_Controller)
