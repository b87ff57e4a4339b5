"""A benchmark for learning classifiers from crowd labels.

The names in `__init__.pyi` are the public interface; every submodule is private. They load on first
use, so that reading results or asking for help never waits for torch.
"""

import lazy_loader

from crowdbench.core import old_paths as _old_paths

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_old_paths.install()
