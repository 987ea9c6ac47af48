"""Labels in other tools' formats: `survey` reads them and `export` writes them. Nothing here knows of projects.

The names in `__init__.pyi` are imported on first use, so that `--help` can list the formats without numpy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
