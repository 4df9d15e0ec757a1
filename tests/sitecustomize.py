"""Makes every Python process that a test starts behave as on macOS: it aborts if it loads FAISS and PyTorch.

Python imports a module of this name at its start, and `conftest.py` puts this folder on PYTHONPATH.
"""

import os
import sys

# Inner modules, since a library that only checks whether a package is installed looks up its top one.
LIBRARIES = {"faiss.loader", "torch._C"}


class AbortOnBoth:
    def find_spec(self, name, path, target=None):
        if name in LIBRARIES and LIBRARIES - {name} <= sys.modules.keys():
            print(f"{sys.orig_argv} has loaded both FAISS and PyTorch", file=sys.stderr, flush=True)
            os.abort()


sys.meta_path.insert(0, AbortOnBoth())
