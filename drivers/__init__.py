"""Everything that touches a wire: links, protocols, the safe stop, and emulators of the devices.

`__init__.pyi` lists what the author of a driver needs. Each name is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
